package holdback_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"holdback.invalid/holdback.git/sdk/go/holdback"
)

func TestAKeyIsSavedAndLoaded(t *testing.T) {
	for _, algorithm := range []holdback.Algorithm{holdback.Ed25519, holdback.ES256} {
		key, path := must(holdback.GenerateKey(algorithm)), filepath.Join(t.TempDir(), "key.jwk")
		ok(t, key.Save(path))
		is(t, key.Save(path), fs.ErrExist)
		equal(t, must(os.Stat(path)).Mode().Perm(), 0o600)
		public := must(holdback.PublicKeys(key))
		equal(t, strings.Contains(public, `"d"`), false)
		equal(t, must(holdback.PublicKeys(must(holdback.LoadKey(path)))), public)

		edited := "\ufeff" + strings.Replace(string(must(os.ReadFile(path))), key.KeyID(), "2026-q4", 1) + "\r\n"
		equal(t, must(holdback.ParseKey([]byte(edited))).KeyID(), "2026-q4")

		var set struct{ Keys []json.RawMessage }
		ok(t, json.Unmarshal([]byte(public), &set))
		_, err := holdback.ParseKey(set.Keys[0])
		is(t, err, holdback.ErrInvalidInput)
		contains(t, err.Error(), "private")
	}
}

func TestOtherKeysAreRefused(t *testing.T) {
	_, err := holdback.PublicKeys(must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)))
	is(t, err, holdback.ErrInvalidInput)
	_, err = holdback.GenerateKey("RS256")
	is(t, err, holdback.ErrInvalidInput)
	_, err = holdback.ParseKey([]byte("-----BEGIN PRIVATE KEY-----"))
	is(t, err, holdback.ErrInvalidInput)
}
