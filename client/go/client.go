// Package telesym turns addresses into frames by asking a telesym daemon. It batches, retries and
// decodes the columns. The package telesymv1 has the stubs for the rest of the API.
package telesym

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"telesym.invalid/client/telesymv1"
)

const (
	maxMessageSize = 64 << 20
	maxIDSize      = 240
)

var sizeLimits = []grpc.CallOption{
	grpc.MaxCallRecvMsgSize(maxMessageSize),
	grpc.MaxCallSendMsgSize(maxMessageSize),
}

// Config says how to reach a daemon. The zero value is ready to use.
type Config struct {
	// Server is HOST:PORT. The default is $TELESYM_SERVER, else 127.0.0.1:7433.
	Server string
	// Token is sent with each call as a bearer token, even without TLS. The default is
	// $TELESYM_TOKEN, else the file $TELESYM_TOKEN_FILE, else none.
	Token string
	// Credentials secure the connection. The default is TLS if $TELESYM_TLS and its like ask for
	// it, else plain text.
	Credentials credentials.TransportCredentials
	// UseProxy lets gRPC take a proxy from $HTTPS_PROXY.
	UseProxy bool
	// DialOptions come last, and so win over all else.
	DialOptions []grpc.DialOption
}

// A Client is safe for concurrent use.
type Client struct {
	conn  grpc.ClientConnInterface
	owned *grpc.ClientConn
	stub  telesymv1.SymbolizerServiceClient
	// Until a daemon has answered, a failure more likely means a wrong address than an outage.
	reached atomic.Bool
}

// Dial returns a client that connects when it is first used.
func Dial(config Config) (*Client, error) {
	server := cmp.Or(config.Server, os.Getenv("TELESYM_SERVER"), "127.0.0.1:7433")
	if !isAddress(server) {
		return nil, status.Errorf(codes.InvalidArgument,
			"%q is not a daemon's address; write HOST:PORT, as in 127.0.0.1:7433", server)
	}
	var err error
	if config.Credentials == nil {
		config.Credentials, err = defaultCredentials()
	}
	if err == nil && config.Token == "" {
		config.Token, err = defaultToken()
	}
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, time.Second
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(config.Credentials),
		grpc.WithDefaultCallOptions(sizeLimits...),
		grpc.WithDisableServiceConfig(),
		grpc.WithConnectParams(
			grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 5 * time.Second}),
	}
	if !config.UseProxy {
		options = append(options, grpc.WithNoProxy())
	}
	token := strings.TrimSpace(config.Token)
	if !isPrintable(token) {
		return nil, status.Error(codes.InvalidArgument,
			"the token has characters that are not printable ASCII")
	}
	if token != "" {
		options = append(options, grpc.WithPerRPCCredentials(bearer(token)))
	}
	conn, err := grpc.NewClient("dns:///"+server, append(options, config.DialOptions...)...)
	if err != nil {
		return nil, fmt.Errorf("cannot make a connection to %s: %w", server, err)
	}
	client := NewClient(conn)
	client.owned = conn
	return client, nil
}

// NewClient returns a client on the caller's own connection, and reads no environment variable.
func NewClient(conn grpc.ClientConnInterface) *Client {
	return &Client{conn: conn, stub: telesymv1.NewSymbolizerServiceClient(conn)}
}

// Conn is the connection, for the stubs of telesymv1.
func (c *Client) Conn() grpc.ClientConnInterface { return c.conn }

// Close closes the connection if Dial made it.
func (c *Client) Close() error {
	if c.owned == nil {
		return nil
	}
	return c.owned.Close()
}

// Symbolize returns one ModuleAnswers for each of any number of modules, of any size. What goes
// wrong with one module or address is a status in the answers. An error has a gRPC status, whose
// code is DataLoss for a malformed reply.
func (c *Client) Symbolize(
	ctx context.Context, modules []*telesymv1.Module, options Options,
) ([]ModuleAnswers, error) {
	session := c.NewSession()
	defer session.Close()
	return c.lookUp(ctx, modules, options, func(ctx context.Context, b batch) (reply, error) {
		if !b.whole || session.stream != nil {
			return session.exchange(ctx, b)
		}
		request := &telesymv1.SymbolizeColumnsRequest{Modules: b.modules, Options: b.options}
		response, err := c.stub.SymbolizeColumns(withHint(ctx, b.modules), request, sizeLimits...)
		if err != nil {
			return reply{}, err
		}
		return new(tables).read(response.GetColumns())
	})
}

func (c *Client) worthRetrying() bool {
	conn, known := c.conn.(*grpc.ClientConn)
	return c.reached.Load() && !(known && conn.GetState() == connectivity.Shutdown)
}

// withHint names a request's only module in a header, for a proxy to hash on.
func withHint(ctx context.Context, modules []*telesymv1.Module) context.Context {
	if len(modules) != 1 {
		return ctx
	}
	id := strings.ToLower(strings.TrimSpace(modules[0].GetId()))
	if !strings.Contains(id, ":") {
		id = strings.ReplaceAll(strings.TrimPrefix(id, "0x"), "-", "")
	}
	if id == "" || len(id) > maxIDSize || !isPrintable(id) {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "telesym-module", id)
}

func isPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' })
}

func isAddress(text string) bool {
	host, port, err := net.SplitHostPort(text)
	number, badPort := strconv.ParseUint(port, 10, 16)
	return err == nil && badPort == nil && host != "" && number != 0
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
