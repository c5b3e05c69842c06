package telesym

import (
	"context"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"telesym.invalid/client/telesymv1"
)

// A Session keeps one stream open, on which the daemon sends each string and function once. It is
// for one goroutine at a time.
type Session struct {
	client *Client
	stream telesymv1.SymbolizerService_SymbolizeStreamClient
	cancel context.CancelFunc
	tables tables
}

// NewSession returns a session, which the caller must close.
func (c *Client) NewSession() *Session { return &Session{client: c} }

// Symbolize is as Client.Symbolize. The stream outlives ctx, and keeps the values, such as
// metadata, of the context that it was opened under.
func (s *Session) Symbolize(
	ctx context.Context, modules []*telesymv1.Module, options Options,
) ([]ModuleAnswers, error) {
	return s.client.lookUp(ctx, modules, options, s.exchange)
}

// Close ends the stream. Answers stay valid, and a later lookup opens another.
func (s *Session) Close() {
	if s.cancel != nil {
		s.cancel()
	}
	*s = Session{client: s.client}
}

func (s *Session) exchange(ctx context.Context, b batch) (reply, error) {
	columns, err := s.roundTrip(ctx, b)
	var answer reply
	if err == nil {
		answer, err = s.tables.read(columns)
	}
	if err != nil {
		s.Close()
	}
	return answer, err
}

func (s *Session) roundTrip(ctx context.Context, b batch) (columns *telesymv1.Columns, err error) {
	var lasting context.Context
	if s.stream == nil {
		lasting, s.cancel = context.WithCancel(context.WithoutCancel(withHint(ctx, b.modules)))
	}
	// A stream has only one deadline, for its whole life.
	stop := context.AfterFunc(ctx, s.cancel)
	defer func() {
		if !stop() {
			err = status.FromContextError(ctx.Err()).Err()
		}
	}()
	if s.stream == nil {
		if s.stream, err = s.client.stub.SymbolizeStream(lasting, sizeLimits...); err != nil {
			return nil, err
		}
	}
	request := &telesymv1.SymbolizeStreamRequest{Modules: b.modules, Options: b.options}
	// After io.EOF, it is Recv that has the cause.
	if err := s.stream.Send(request); err != nil && err != io.EOF {
		return nil, err
	}
	response, err := s.stream.Recv()
	if err == io.EOF {
		err = status.Error(codes.Unavailable, "the daemon closed the stream")
	}
	return response.GetColumns(), err
}
