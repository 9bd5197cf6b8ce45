package host

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func reading(body io.Reader, limit int) *eventReader {
	return &eventReader{body: body, limit: limit, chunk: make([]byte, 64)}
}

func TestAStreamIsCutOnlyAtBlankLines(t *testing.T) {
	for _, newline := range []string{"\n", "\r\n", "\r"} {
		event := "data: é" + newline + "data: 2" + newline + newline
		for _, body := range []io.Reader{strings.NewReader(event + "data: 3"), iotest.OneByteReader(strings.NewReader(event + "data: 3"))} {
			reader := reading(body, 100)
			first, last := reader.read(), reader.read()
			// The LF of a CRLF may come after its event has been passed on.
			if !first.open || !strings.HasPrefix(first.body, strings.TrimSuffix(event, "\n")) || last.open || first.body+last.body != event+"data: 3" {
				t.Errorf("%q gave %+v and %+v", newline, first, last)
			}
		}
	}
}

func TestAnEventThatIsCutOrTooLargeIsNotPassedOn(t *testing.T) {
	cut := reading(io.MultiReader(strings.NewReader("data: half"), iotest.ErrReader(io.ErrUnexpectedEOF)), 100).read()
	if cut.body != "" || !errors.Is(cut.err, io.ErrUnexpectedEOF) {
		t.Errorf("got %+v", cut)
	}
	large := reading(strings.NewReader(strings.Repeat("data: x\n", 100)), 100).read()
	if large.body != "" || discreet(large.err).cause != tooLarge {
		t.Errorf("got %+v", large)
	}
}
