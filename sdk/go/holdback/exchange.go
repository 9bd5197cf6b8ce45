package holdback

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
)

const (
	requestTimeout  = 30 * time.Second
	maxMessageBytes = 16 << 20
)

var errLongAnswer = silence("the answer is over 16 MiB")

func withoutRedirects(given *http.Client) http.Client {
	client := *cmp.Or(given, http.DefaultClient)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if client.Transport == nil {
		client.Transport = http.DefaultTransport
	}
	return client
}

// exchange performs any action that is one HTTP request.
func (g *Gate) exchange(ctx context.Context, view core.View, wanted *core.HTTPRequest) core.Outcome {
	if wanted == nil {
		return noAnswer(silence("this SDK cannot perform the action"))
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := g.authorize(ctx, routeOf(view), *wanted)
	if err != nil {
		return noAnswer(err)
	}
	response, err := g.http.Do(request)
	if err != nil {
		return noAnswer(err)
	}
	defer response.Body.Close()
	body, err := readMessage(response.Body)
	if err != nil {
		return noAnswer(err)
	}
	return answered(response, body)
}

// authorize builds a request, with the credential that it names.
func (g *Gate) authorize(ctx context.Context, to route, wanted core.HTTPRequest) (*http.Request, error) {
	var credentials Credentials
	var header http.Header
	var err error
	if wanted.Credential != "none" {
		if credentials, err = g.credentialsFor(ctx, to); err != nil {
			return nil, err
		}
	}
	switch wanted.Credential {
	case "work":
		header, err = credentials.header(ctx, credentials.Token)
	case "control":
		header, err = credentials.header(ctx, credentials.control())
	case "client":
		wanted.Body, err = revocationForm(ctx, wanted.Body, credentials)
	}
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, wanted.Method, wanted.URL, strings.NewReader(wanted.Body))
	if err != nil {
		return nil, err
	}
	for _, pair := range wanted.Headers {
		request.Header.Add(pair[0], pair[1])
	}
	maps.Copy(request.Header, header)
	if wanted.Credential == "client" && credentials.Client.Secret != "" {
		request.SetBasicAuth(url.QueryEscape(credentials.Client.ID), url.QueryEscape(credentials.Client.Secret))
	}
	return request, nil
}

func revocationForm(ctx context.Context, form string, credentials Credentials) (string, error) {
	token, err := credentials.Token.read(ctx)
	if err != nil || token == "" {
		return "", unreadable(err)
	}
	if credentials.Client.ID == "" {
		return "", silence("no OAuth client for this supplier")
	}
	fields, err := url.ParseQuery(form)
	fields.Set("token", token)
	if credentials.Client.Secret == "" {
		fields.Set("client_id", credentials.Client.ID)
	}
	return fields.Encode(), err
}

func readMessage(body io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(body, maxMessageBytes+1))
	if len(text) > maxMessageBytes {
		return nil, errLongAnswer
	}
	return text, err
}

func answered(response *http.Response, body []byte) core.Outcome {
	challenge := strings.Join(response.Header.Values("WWW-Authenticate"), ", ")
	return core.Outcome{Status: response.StatusCode, Body: string(body), Challenge: challenge}
}

// noAnswer names the kind of an error. Its text could hold a token, and an outcome is stored.
func noAnswer(err error) core.Outcome {
	why := "the request failed"
	if safe, ok := errors.AsType[silence](err); ok {
		why = string(safe)
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
		why = errno.Error()
	} else if _, ok := errors.AsType[*net.DNSError](err); ok {
		why = "the host was not found"
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		why = "the certificate was refused"
	} else if slow, ok := errors.AsType[net.Error](err); ok && slow.Timeout() {
		why = "timed out"
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		why = "the connection was closed"
	}
	return core.Outcome{Body: why}
}
