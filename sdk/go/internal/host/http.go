package host

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"mime"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
)

type httpRequest struct {
	Method, URL string
	Headers     [][2]string
	Body, Via   string
	Limit       int
	Timeout     millis
	NotAfter    core.Time `json:"not_after"`
}

func withoutRedirects(given *http.Client) *http.Client {
	client := *cmp.Or(given, http.DefaultClient)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client
}

func (c *command) request(ctx context.Context, wanted httpRequest) Object {
	timeout := wanted.Timeout.duration()
	if !wanted.NotAfter.IsZero() {
		timeout = min(timeout, wanted.NotAfter.Sub(c.host.Clock()))
	}
	if timeout <= 0 {
		return failed(notStarted, "its time had passed")
	}
	// Not a deadline, because a stream has a time limit only until its first event.
	ctx, cut := context.WithCancelCause(ctx)
	defer time.AfterFunc(timeout, func() { cut(errTimedOut) }).Stop()
	response, err := c.send(ctx, wanted)
	if err != nil {
		cut(nil)
		return failedWith(err)
	}
	answer := Object{"status": response.StatusCode, "headers": Pairs(response.Header)}
	if media, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); media == "text/event-stream" {
		first := c.openStream(ctx, cut, response.Body, wanted.Limit)
		answer["body"], answer["open"], err = first.body, first.open, first.err
	} else {
		defer cut(nil)
		defer response.Body.Close()
		// The transport has decompressed it by now, so that is what the limit counts.
		var body []byte
		body, err = io.ReadAll(io.LimitReader(response.Body, int64(wanted.Limit)+1))
		answer["body"], answer["truncated"] = string(body[:min(len(body), wanted.Limit)]), len(body) > wanted.Limit
	}
	if err != nil {
		return failedWith(describe(ctx, err))
	}
	return Object{"response": answer}
}

// send fails as not started only if it saw that the request never had a connection.
func (c *command) send(ctx context.Context, wanted httpRequest) (*http.Response, error) {
	var isTraced, hadConnection atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { isTraced.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { hadConnection.Store(true) },
	})
	request, err := http.NewRequestWithContext(traced, wanted.Method, wanted.URL, strings.NewReader(wanted.Body))
	if err != nil {
		return nil, failure{notStarted, "its URL is not valid"}
	}
	// With a body that it can rewind, net/http repeats a request that may have arrived: one with an
	// Idempotency-Key whose connection closes, and any that HTTP/2 resets with a protocol error.
	request.GetBody = nil
	if wanted.Via == "supplier" && c.found != nil {
		for _, pair := range Pairs(c.found.Header) {
			request.Header.Add(pair[0], pair[1])
		}
		request.Header.Del("Accept-Encoding") // The transport decodes only what it asked for itself.
	}
	for _, pair := range wanted.Headers {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := c.host.HTTPClient.Do(request)
	if err == nil {
		return response, nil
	}
	described := describe(ctx, err)
	// The standard transport refuses a bad header before it traces anything. Another may never trace.
	_, isStandard := cmp.Or(c.host.HTTPClient.Transport, http.DefaultTransport).(*http.Transport)
	if (isStandard || isTraced.Load()) && !hadConnection.Load() {
		described.cause = notStarted
	}
	return nil, described
}

// Pairs lists headers as the engine takes them.
func Pairs(header http.Header) [][2]string {
	pairs := [][2]string{}
	for name, values := range header {
		for _, value := range values {
			pairs = append(pairs, [2]string{name, value})
		}
	}
	return pairs
}

// describe names the kind of a transport's error, whose own text could hold a token.
func describe(ctx context.Context, err error) failure {
	if safe, ok := errors.AsType[failure](errors.Join(err, context.Cause(ctx))); ok {
		return safe
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return failure{otherCause, errno.Error()}
	} else if _, ok := errors.AsType[*net.DNSError](err); ok {
		return failure{otherCause, "the host was not found"}
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure{otherCause, "the certificate was refused"}
	} else if slow, ok := errors.AsType[net.Error](err); ok && slow.Timeout() {
		return errTimedOut
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return failure{otherCause, "the connection was closed"}
	}
	return failure{otherCause, "the request failed"}
}
