// Package mcp is the Model Context Protocol: its messages, and a server that
// offers any Service in each revision, over Streamable HTTP and over stdio.
//
// A message is read once, and its values are never decoded and written anew.
package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"porta/internal/strictjson"
)

// The revisions. The latest has no handshake or session, and no request from a server.
const (
	Stateless  = "2026-07-28"
	Sessions   = "2025-11-25"
	FirstKnown = "2025-06-18"
)

// Revisions returns those that porta speaks, the latest first.
func Revisions() []string { return []string{Stateless, Sessions, FirstKnown} }

// Keys of _meta in the stateless revision.
const (
	MetaVersion      = "io.modelcontextprotocol/protocolVersion"
	MetaClient       = "io.modelcontextprotocol/clientInfo"
	MetaServer       = "io.modelcontextprotocol/serverInfo"
	MetaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaLogLevel     = "io.modelcontextprotocol/logLevel"
	MetaSubscription = "io.modelcontextprotocol/subscriptionId"
)

// Implementation is how porta names itself to the other side.
const Implementation = `{"name":"porta","version":"1"}`

// Codes of errors.
const (
	CodeParse             = -32700
	CodeInvalidRequest    = -32600
	CodeNoMethod          = -32601
	CodeInvalidParams     = -32602
	CodeInternal          = -32603
	CodeNoResource        = -32002 // The stateless revision says CodeInvalidParams.
	CodeHeaderMismatch    = -32020
	CodeMissingCapability = -32021
	CodeUnknownRevision   = -32022
)

// Error is a JSON-RPC error.
type Error struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an error that reaches the other side as it is.
func Errorf(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Message is a request, a notification, which has no ID, or a response, which has no Method.
type Message struct {
	ID     json.RawMessage
	Method string
	Params Object
	// Arguments are params.arguments as strictjson reads them, or nil if it does not.
	Arguments map[string]any
	Result    Object
	Error     *Error
}

// Response returns the answer to a request. The words of an error that is no *Error stay behind.
func Response(id json.RawMessage, result Object, err error) *Message {
	if err == nil {
		return &Message{ID: id, Result: result}
	}
	told, ok := errors.AsType[*Error](err)
	if !ok {
		told = Errorf(CodeInternal, "porta could not serve the request")
	}
	return &Message{ID: id, Error: told}
}

// Parse reads one message, which goes on using data. With an error, which is an
// *Error, the message holds the id if that was read.
func Parse(data []byte) (*Message, error) {
	m, err := parse(data, true)
	if err != nil { // If only the arguments are at fault, that is the door's to refuse and record.
		return parse(data, false)
	}
	return m, nil
}

func parse(data []byte, withArguments bool) (*Message, error) {
	m := new(Message)
	param := func(dec *jsontext.Decoder, name string) error {
		if name != "arguments" || !withArguments {
			return skip(dec, name)
		}
		value, err := strictjson.Read(dec)
		m.Arguments, _ = value.(map[string]any)
		return err
	}
	var envelope Object
	err := decode(data, func(dec *jsontext.Decoder) (err error) {
		envelope, err = readObject(dec, data, func(dec *jsontext.Decoder, name string) (err error) {
			switch {
			case name == "id":
				m.ID, err = readID(dec)
			case name == "params" && dec.PeekKind() != 'n':
				m.Params, err = readObject(dec, data, param)
			case name == "result" && dec.PeekKind() != 'n':
				m.Result, err = readObject(dec, data, skip)
			default:
				err = skip(dec, name)
			}
			return err
		})
		return err
	})
	if _, malformed := errors.AsType[*jsontext.SyntacticError](err); malformed {
		return m, Errorf(CodeParse, "the message is not JSON: %.200v", err)
	}
	if err == nil {
		err = m.complete(envelope)
	}
	if err != nil {
		return m, Errorf(CodeInvalidRequest, "the message is refused: %.200v", err)
	}
	return m, nil
}

const maxID = 256

func readID(dec *jsontext.Decoder) (json.RawMessage, error) {
	id, err := dec.ReadValue()
	switch {
	case err != nil || id.Kind() == 'n':
		return nil, err
	case id.Kind() != '"' && id.Kind() != '0' || len(id) > maxID:
		return nil, errors.New("its id is not a number or a short string")
	}
	return bytes.Clone(id), nil
}

func (m *Message) complete(envelope Object) error {
	if fault := envelope.Get("error"); fault != nil {
		if err := json.Unmarshal(fault, &m.Error); err != nil {
			return errors.New("its error is unreadable")
		}
	}
	m.Method = envelope.Text("method")
	switch answers := m.Result != nil || m.Error != nil; {
	case string(envelope.Get("jsonrpc")) != `"2.0"`:
		return errors.New(`it lacks "jsonrpc": "2.0"`)
	case answers == (m.Method != "") || m.Result != nil && m.Error != nil:
		return errors.New("it must have one of method, result and error")
	}
	return nil
}

// Encode returns the message as one line, with its end.
func (m *Message) Encode() []byte {
	return m.appendTo(make([]byte, 0, 64+len(m.ID)+len(m.Method)+m.Params.size()+m.Result.size()))
}

// WithEncoded lends use what Encode would return.
func (m *Message) WithEncoded(use func([]byte)) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = m.appendTo((*buffer)[:0])
	use(*buffer)
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (m *Message) appendTo(out []byte) []byte {
	start := len(out)
	out = append(out, `{"jsonrpc":"2.0"`...)
	if m.ID != nil {
		out = append(append(out, `,"id":`...), m.ID...)
	} else if m.Method == "" {
		out = append(out, `,"id":null`...)
	}
	switch {
	case m.Method != "":
		out, _ = jsontext.AppendQuote(append(out, `,"method":`...), m.Method)
		out = m.Params.appendTo(append(out, `,"params":`...))
	case m.Error != nil:
		fault, _ := json.Marshal(m.Error) // Its data has been parsed before.
		out = append(append(out, `,"error":`...), fault...)
	default:
		out = m.Result.appendTo(append(out, `,"result":`...))
	}
	// In JSON a line break is only ever white space, but on stdio or in a stream it would end the message.
	for _, end := range []byte("\r\n") {
		for rest := out[start:]; ; {
			i := bytes.IndexByte(rest, end)
			if i < 0 {
				break
			}
			rest[i], rest = ' ', rest[i:]
		}
	}
	return append(out, "}\n"...)
}

// Number returns n as JSON.
func Number(n int64) json.RawMessage { return strconv.AppendInt(nil, n, 10) }
