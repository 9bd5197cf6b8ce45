package holdback

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-jose/go-jose/v4"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// Algorithm is a JWS signature algorithm.
type Algorithm string

// The algorithms that evidence may be signed with.
const (
	Ed25519 Algorithm = "EdDSA"
	ES256   Algorithm = "ES256"
)

// SigningKey is a private key in memory.
//
// Wherever a key is wanted, any Ed25519 or P-256 [crypto.Signer] will do, such as a KMS's. Its kid
// is its thumbprint, unless it has a method KeyID() string.
type SigningKey struct {
	// A function, so that printing a SigningKey does not print the key.
	private func() crypto.Signer
	kid     string
}

// GenerateKey makes a new key.
func GenerateKey(algorithm Algorithm) (*SigningKey, error) {
	var private crypto.Signer
	var err error
	switch algorithm {
	case Ed25519:
		_, private, err = ed25519.GenerateKey(rand.Reader)
	case ES256:
		private, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	default:
		err = refuse(ErrInvalidInput, "the algorithm %q is neither %s nor %s", algorithm, Ed25519, ES256)
	}
	if err != nil {
		return nil, err
	}
	return newSigningKey(private, "")
}

// ParseKey reads a private JWK.
func ParseKey(privateJWK []byte) (*SigningKey, error) {
	var jwk jose.JSONWebKey
	// The parser's own message could quote the key.
	if json.Unmarshal(bytes.TrimPrefix(privateJWK, []byte("\ufeff")), &jwk) != nil {
		return nil, refuse(ErrInvalidInput, "the key is not a sound Ed25519 or P-256 JWK")
	}
	private, ok := jwk.Key.(crypto.Signer)
	if !ok {
		return nil, refuse(ErrInvalidInput, `the key cannot sign: it has no private member "d"`)
	}
	return newSigningKey(private, jwk.KeyID)
}

// LoadKey reads a private JWK from a file.
func LoadKey(path string) (*SigningKey, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	key, err := ParseKey(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

func newSigningKey(private crypto.Signer, kid string) (*SigningKey, error) {
	key := &SigningKey{func() crypto.Signer { return private }, kid}
	public, err := publicJWK(key)
	if err != nil {
		return nil, err
	}
	var named struct{ Kid string }
	err = json.Unmarshal([]byte(public), &named)
	key.kid = named.Kid
	return key, err
}

// Save writes the private JWK to a new file that only its owner can read.
func (k *SigningKey) Save(path string) error {
	text, err := json.Marshal(jose.JSONWebKey{Key: k.private(), KeyID: k.kid})
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(text, '\n'))
	return errors.Join(err, file.Sync(), file.Close())
}

// KeyID gives the key's kid.
func (k *SigningKey) KeyID() string { return k.kid }

// Public implements [crypto.Signer].
func (k *SigningKey) Public() crypto.PublicKey { return k.private().Public() }

// Sign implements [crypto.Signer].
func (k *SigningKey) Sign(random io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	return k.private().Sign(random, digest, opts)
}

// PublicKeys gives the JWKS of some signers, for the other side to pin.
func PublicKeys(signers ...crypto.Signer) (string, error) {
	var set jose.JSONWebKeySet
	for _, signer := range signers {
		if signer == nil {
			return "", refuse(ErrInvalidInput, "a signer is required")
		}
		jwk := jose.JSONWebKey{Key: signer.Public()}
		if named, ok := signer.(interface{ KeyID() string }); ok {
			jwk.KeyID = named.KeyID()
		}
		set.Keys = append(set.Keys, jwk)
	}
	text, err := json.Marshal(set)
	if err != nil {
		return "", refuse(ErrInvalidInput, "a signer's public key is neither Ed25519 nor P-256")
	}
	return core.PublicKeys(string(text))
}

func publicJWK(signer crypto.Signer) (string, error) {
	text, err := PublicKeys(signer)
	if err != nil {
		return "", err
	}
	var set struct{ Keys []json.RawMessage }
	if err := json.Unmarshal([]byte(text), &set); err != nil {
		return "", err
	}
	return string(set.Keys[0]), nil
}
