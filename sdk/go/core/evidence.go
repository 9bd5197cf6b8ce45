package core

import (
	"encoding/base64"
	"strings"
)

// PublicKeys gives the public JWKS of a JWK or JWKS. A key with no kid is given its thumbprint.
func PublicKeys(keys string) (string, error) {
	return call[string]("evidence.public_keys", arguments{"keys": keys})
}

// Seal joins a signing input and its signature into a compact JWS, having checked it against the
// public JWK. An ES256 signature may be raw or DER.
func Seal(input string, signature []byte, key string) (string, error) {
	encoded := base64.RawURLEncoding.EncodeToString(signature)
	return call[string]("evidence.seal", arguments{"input": input, "signature": encoded, "key": key})
}

// Verify checks a receipt or ruling against a JWKS, and gives its type, kid and claims.
func Verify(jws, keys string) (Detail, error) {
	return call[Detail]("evidence.verify", arguments{"jws": jws, "keys": keys})
}

// VerifyTrail checks that lines are the whole audit trail of a state, and gives their number.
func VerifyTrail[State Gate | Ledger](state State, lines []string) (int, error) {
	return call[int]("evidence.verify_trail", arguments{"state": state, "lines": strings.Join(lines, "\n")})
}
