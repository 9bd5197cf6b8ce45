package holdback

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"reflect"
	"strings"
)

// Go escapes these two characters where other languages do not. The first pair skips an escaped
// backslash, so that the text after it is left alone.
var unescapeSeparators = strings.NewReplacer(`\\`, `\\`, `\u2028`, "\u2028", `\u2029`, "\u2029")

// canonical writes compact JSON with sorted keys, which is how every SDK stores and compares
// requests, arguments and results.
func canonical(value any) (string, error) {
	var tree any
	if err := recode(value, &tree); err != nil {
		return "", refuse(ErrInvalidInput, "the value cannot be written as JSON: %v", err)
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(tree)
	return unescapeSeparators.Replace(strings.TrimSuffix(text.String(), "\n")), err
}

// digest stands for a canonical text, where only its identity matters.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// recode copies a value into another type through JSON, keeping numbers exact.
func recode(from, into any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// options builds the options of a call to the component.
type options map[string]any

// set leaves out a zero value, so that the component's default applies.
func (o options) set(name string, value any) options {
	if value != nil && !reflect.ValueOf(value).IsZero() {
		o[name] = value
	}
	return o
}

func (o options) with(more map[string]any) options {
	maps.Copy(o, more)
	return o
}

// textOption gives options of one string, which cannot fail to encode.
func textOption(name, value string) string {
	text, _ := json.Marshal(options{}.set(name, value))
	return string(text)
}
