package host

import (
	"context"
	"io"
	"time"
)

// stream is a command's open event stream. It has a goroutine of its own, so that a wait for
// events can time out and begin again.
type stream struct {
	events chan events
	cut    context.CancelCauseFunc
}

// events are whole events, or what is left at the stream's end.
type events struct {
	body string
	open bool
	err  error
}

// openStream gives the first events. Ending ctx, which cut does, closes the stream.
func (c *command) openStream(ctx context.Context, cut context.CancelCauseFunc, body io.ReadCloser, limit int) events {
	c.closeStream()
	reader := eventReader{body: body, limit: limit, chunk: make([]byte, 16<<10)}
	first := reader.read()
	if !first.open {
		body.Close()
		first.err = describeIfAny(ctx, first.err)
		cut(nil)
		return first
	}
	opened := &stream{make(chan events), cut}
	c.stream = opened
	c.host.countStreams(+1)
	go func() {
		defer body.Close()
		for next := first; next.open; {
			next = reader.read()
			next.err = describeIfAny(ctx, next.err)
			select {
			case opened.events <- next:
			case <-ctx.Done():
				return
			}
		}
	}()
	return first
}

func describeIfAny(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	return describe(ctx, err)
}

func (c *command) closeStream() {
	if c.stream != nil {
		c.stream.cut(nil)
		c.stream = nil
		c.host.countStreams(-1)
	}
}

func (h *Host) countStreams(change int) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.streams += change
}

func (c *command) receive(timeout time.Duration) Object {
	if c.stream == nil {
		return failed(otherCause, "no stream is open")
	}
	var next events
	select {
	case <-time.After(timeout):
		return failedWith(errTimedOut)
	case <-c.ctx.Done():
		next.err = c.ctx.Err()
	case <-c.signaled:
		next.err = failure{interrupted, "the task has ended"}
	case next = <-c.stream.events:
	}
	if !next.open {
		c.closeStream()
	}
	if next.err != nil {
		return failedWith(next.err)
	}
	return Object{"events": Object{"body": next.body, "open": next.open}}
}

// eventReader cuts a stream at its blank lines. The engine reads what is between them.
type eventReader struct {
	body           io.Reader
	limit          int
	chunk, pending []byte
}

func (r *eventReader) read() events {
	for {
		count, err := r.body.Read(r.chunk)
		searched := max(len(r.pending)-1, 0)
		r.pending = append(r.pending, r.chunk[:count]...)
		end := afterLastBlankLine(r.pending[searched:])
		switch {
		case err == io.EOF:
			return events{body: string(r.pending)}
		case end > 0:
			whole := string(r.pending[:searched+end])
			r.pending = append([]byte(nil), r.pending[searched+end:]...)
			return events{body: whole, open: true}
		case len(r.pending) > r.limit:
			return events{err: failure{tooLarge, "an event is over the limit"}}
		case err != nil:
			return events{err: err}
		}
	}
}

// afterLastBlankLine gives 0 if there is none. A line ends with LF, CR, or both.
func afterLastBlankLine(text []byte) int {
	for end := len(text); end >= 2; end-- {
		switch string(text[end-2 : end]) {
		case "\n\r", "\r\r":
			if end < len(text) && text[end] == '\n' {
				return end + 1
			}
			return end
		case "\n\n":
			return end
		}
	}
	return 0
}
