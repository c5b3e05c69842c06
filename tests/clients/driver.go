// Lets the tests drive the Go client. drivers.py describes the protocol.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log"
	"os"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	telesym "telesym.invalid/client"
	"telesym.invalid/client/telesymv1"
)

type settings struct {
	Server     string
	Token      string
	Authority  string
	UseProxy   bool `json:"use_proxy"`
	OwnChannel bool `json:"own_channel"`
	Session    bool
}

type lookup struct {
	Request          []byte
	Timeout          float64
	MaxWait          *float64 `json:"max_wait"`
	BatchSize        int      `json:"batch_size"`
	LinkageNamesOnly bool     `json:"linkage_names_only"`
	// Only Go lets a message hold a string that is not UTF-8.
	NameSuffix []byte `json:"name_suffix"`
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func connect(s settings) *telesym.Client {
	if s.OwnChannel {
		plain := grpc.WithTransportCredentials(insecure.NewCredentials())
		return telesym.NewClient(must(grpc.NewClient(s.Server, plain, grpc.WithNoProxy())))
	}
	config := telesym.Config{Server: s.Server, Token: s.Token, UseProxy: s.UseProxy}
	if s.Authority != "" {
		config.Credentials = must(credentials.NewClientTLSFromFile(s.Authority, ""))
	}
	return must(telesym.Dial(config))
}

func nested(module telesym.ModuleAnswers) *telesymv1.SymbolizedModule {
	out := &telesymv1.SymbolizedModule{Result: module.Result}
	for _, a := range module.Answers {
		address := &telesymv1.SymbolizedAddress{
			Status: a.Status, FunctionStart: a.FunctionStart, FunctionSize: a.FunctionSize,
			FunctionOffset: a.FunctionOffset,
			Member: uint32(1 + slices.IndexFunc(module.Result.Members,
				func(m *telesymv1.MemberResult) bool { return proto.Equal(m, a.Member) })),
		}
		for _, f := range a.Frames {
			address.Frames = append(address.Frames, &telesymv1.Frame{
				Function: f.Function, LinkageName: f.LinkageName, File: f.File, Line: f.Line,
				Column: f.Column, DeclarationLine: f.DeclarationLine, Nearest: f.Nearest,
				Folded: f.Folded,
			})
		}
		out.Addresses = append(out.Addresses, address)
	}
	return out
}

func seconds(count float64) time.Duration { return time.Duration(count * float64(time.Second)) }

type symbolizer interface {
	Symbolize(context.Context, []*telesymv1.Module, telesym.Options) ([]telesym.ModuleAnswers, error)
}

func serve(client symbolizer, l lookup) map[string]any {
	var request telesymv1.SymbolizeRequest
	check(proto.Unmarshal(l.Request, &request))
	for _, module := range request.Modules {
		module.Name += string(l.NameSuffix)
	}
	ctx := context.Background()
	if l.Timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, seconds(l.Timeout))
		defer cancel()
	}
	options := telesym.Options{BatchSize: l.BatchSize, LinkageNamesOnly: l.LinkageNamesOnly}
	if l.MaxWait != nil {
		options.MaxWait = cmp.Or(seconds(*l.MaxWait), -1)
	}
	answers, err := client.Symbolize(ctx, request.Modules, options)
	if err != nil {
		return map[string]any{"code": status.Code(err), "message": err.Error()}
	}
	var response telesymv1.SymbolizeResponse
	for _, module := range answers {
		response.Modules = append(response.Modules, nested(module))
	}
	return map[string]any{"response": must(proto.Marshal(&response))}
}

func main() {
	var s settings
	check(json.Unmarshal([]byte(os.Args[1]), &s))
	client := connect(s)
	defer client.Close()
	var target symbolizer = client
	if s.Session {
		session := client.NewSession()
		defer session.Close()
		target = session
	}
	for input := json.NewDecoder(os.Stdin); ; {
		var l lookup
		err := input.Decode(&l)
		if err == io.EOF {
			return
		}
		check(err)
		check(json.NewEncoder(os.Stdout).Encode(serve(target, l)))
	}
}
