package express_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"porta/internal/express"
)

// open puts handler behind a lane.
func open(ctx context.Context, tb testing.TB, handler http.HandlerFunc, paths ...string) *express.Lane {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	server := &http.Server{
		Handler: handler, BaseContext: func(net.Listener) context.Context { return context.Background() }, ErrorLog: log.New(io.Discard, "", 0),
		ReadHeaderTimeout: time.Minute, ReadTimeout: time.Minute, IdleTimeout: time.Minute,
	}
	lane := express.New(ctx, listener, server, paths)
	go func() { _ = server.Serve(lane) }()
	tb.Cleanup(func() { server.Close() })
	return lane
}

func serve(tb testing.TB, handler http.HandlerFunc, paths ...string) (address string, lane *express.Lane) {
	tb.Helper()
	lane = open(tb.Context(), tb, handler, paths...)
	return lane.Addr().String(), lane
}

func send(tb testing.TB, address, requests string) *net.TCPConn {
	tb.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { conn.Close() })
	_, _ = io.WriteString(conn, requests) // A server may refuse before it has read all.
	return conn.(*net.TCPConn)
}

// replies returns the status and body of each reply, up to the connection's end.
func replies(conn net.Conn) (all []string) {
	for reader := bufio.NewReader(conn); ; {
		response, err := http.ReadResponse(reader, nil)
		if err != nil {
			return all
		}
		body, err := io.ReadAll(response.Body)
		if response.Body.Close(); err != nil {
			return append(all, "broken")
		}
		all = append(all, fmt.Sprint(response.StatusCode, " ", string(body)))
	}
}

func post(headers, body string) string {
	return "POST /x HTTP/1.1\r\nHost: h\r\n" + headers + "Content-Length: " + strconv.Itoa(len(body)) + "\r\n\r\n" + body
}

// echo tells what it was asked, in the manner that the header Reply names.
func echo(w http.ResponseWriter, r *http.Request) {
	manner := r.Header.Get("Reply")
	if manner == "unread" {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	body, err := io.ReadAll(r.Body)
	header := r.Header.Clone()
	header.Del("Content-Length")
	text := fmt.Sprintf("%s %s %s %q %q %v", r.Method, r.URL, r.Host, header, body, err != nil)
	switch manner {
	case "sized":
		w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	case "empty":
		w.WriteHeader(http.StatusNoContent)
		return
	case "abort":
		defer panic(http.ErrAbortHandler)
	}
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

func FuzzTheLaneAnswersAsTheServerDoes(f *testing.F) {
	for _, requests := range []string{
		post("", "a") + post("Reply: sized\r\n", "b") + post("Reply: empty\r\n", "c") + "GET / HTTP/1.1\r\nHost: h\r\n\r\n" + post("", "d"),
		post("", "a") + post("", "the same head") + post("", "") + post("", "c"),
		post("Content-Length: 1\r\n", "a") + post("Content-Length: 1\r\n", "bc"),
		post("", "a") + strings.Replace(post("", "b"), "1\r\n\r\n", "+1\r\n\r\n", 1),
		post("Reply: unread\r\n", post("", "smuggled")) + post("", "next"),
		post("", strings.Repeat("long", 20_000)),
		post("Reply: abort\r\n", "a") + post("", "b"),
		post("Connection: close\r\n", "a"),
		post("Expect: 100-continue\r\n", "a"),
		post("Transfer-Encoding: chunked\r\n", "1\r\na\r\n0\r\n\r\n"),
		post("Content-Length: 2\r\n", "a"),
		post("Content-Length : 2\r\n", "a"),
		post("Host: other\r\n", "a"),
		post("Folded: a\r\n b\r\n", "a"),
		post("Bare: a\n\n", "a"),
		post("Control: \x01\r\n", "a"),
		post("", "a") + "\r\n" + post("", "b"),
		post("", "a") + "\n" + post("", "b"),
		post("", "a") + "b",
		"POST /x HTTP/1.1\r\nContent-Length: 1\r\n\r\na",
		"POST /x HTTP/1.1\r\nHost: a b\r\nContent-Length: 1\r\n\r\na",
		"POST /x HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\nshort",
	} {
		f.Add(requests)
	}
	lane, _ := serve(f, echo, "/x")
	server, _ := serve(f, echo)
	f.Fuzz(func(t *testing.T, requests string) {
		through := func(address string) string {
			conn := send(t, address, requests)
			_ = conn.CloseWrite()
			return fmt.Sprintf("%.2000q", replies(conn))
		}
		if got, want := through(lane), through(server); got != want {
			t.Errorf("the lane answers\n%s\nand the server\n%s", got, want)
		}
	})
}

func TestOnlyPlainPostsTakeTheLane(t *testing.T) {
	address, _ := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%T", w) }, "/x")
	got := replies(send(t, address, post("", "a")+post("Connection: close\r\n", "a")))
	if fmt.Sprint(got) != "[200 *express.reply 200 *http.response]" {
		t.Errorf("got %q", got)
	}
}

func TestARequestEndsWithItsClientAndOutlivesTheLane(t *testing.T) {
	began, release, left := make(chan bool), make(chan bool), make(chan bool, 1)
	address, lane := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		began <- true
		select {
		case <-r.Context().Done():
			left <- true
		case <-release:
			_, _ = io.WriteString(w, "finished")
		}
	}, "/x")
	leaving, staying, idle := send(t, address, post("", "a")), send(t, address, post("", "b")), send(t, address, "")
	<-began
	<-began
	leaving.Close()
	<-left

	lane.Close()
	if got := replies(idle); got != nil {
		t.Errorf("an idle connection got %q", got)
	}
	release <- true
	lane.Wait()
	// Unless it is told to close, a client sends its next call on a connection that is gone.
	if got, _ := io.ReadAll(staying); !strings.Contains(string(got), "finished") || !strings.Contains(string(got), "\r\nConnection: close\r\n") {
		t.Errorf("a request in flight got %q", got)
	}
}

// untilLeft lets a deadline pass, and tells whether the request's context then ends.
func untilLeft(began, left chan<- bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		if r.Header.Get("Reply") == "too late" {
			_ = control.SetWriteDeadline(time.Now())
			_ = control.Flush()
		} else {
			_ = control.SetReadDeadline(time.Now()) // As when the request outlasts the time for its head.
		}
		_, _ = io.ReadAll(r.Body)
		began <- true
		select {
		case <-r.Context().Done():
			left <- true
		case <-time.After(10 * time.Second):
			left <- false
		}
	}
}

func TestALongRequestStillEndsWithItsClient(t *testing.T) {
	began, left := make(chan bool), make(chan bool)
	address, _ := serve(t, untilLeft(began, left), "/x")
	conn := send(t, address, post("", "a"))
	<-began
	if conn.Close(); !<-left {
		t.Error("the client left, and the request went on")
	}
}

func TestARequestEndsWhenItsClientDoesNotRead(t *testing.T) {
	began, left := make(chan bool), make(chan bool)
	address, _ := serve(t, untilLeft(began, left), "/x")
	send(t, address, post("Reply: too late\r\n", "a"))
	if <-began; !<-left {
		t.Error("a write timed out, and the request went on")
	}
}

func TestASlowClientDoesNotOutlastTheServer(t *testing.T) {
	began, read := make(chan bool), make(chan error)
	ctx, cutOff := context.WithCancel(t.Context())
	lane := open(ctx, t, func(_ http.ResponseWriter, r *http.Request) {
		began <- true
		_, err := io.ReadAll(r.Body)
		read <- err
	}, "/x")
	send(t, lane.Addr().String(), strings.TrimSuffix(post("", "never whole"), "whole"))
	<-began
	lane.Close()
	cutOff()
	lane.Wait() // Not for the handler, which nobody hears yet.
	if err := <-read; !errors.Is(err, net.ErrClosed) {
		t.Errorf("its body ended with %v", err)
	}
}
