package tenants

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

func TestAQuietServerNoticesARotationAtOnceEvenWithoutKeyIDs(t *testing.T) {
	var published atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(published.Load()) }))
	defer server.Close()
	set, _ := newKeySet(server.URL)
	rotate := func() *jose.JSONWebSignature {
		public, private, _ := ed25519.GenerateKey(nil)
		published.Store(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: public}}})
		signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: private}, nil)
		signed, _ := signer.Sign([]byte("{}"))
		text, _ := signed.CompactSerialize()
		signed, _ = jose.ParseSignedCompact(text, publicKeyAlgorithms)
		return signed
	}
	expect := func(what string, after time.Duration, signed *jose.JSONWebSignature, want error) {
		aged := *set.current.Load()
		aged.triedAt, aged.fetchedAt = aged.triedAt.Add(-after), aged.fetchedAt.Add(-after)
		set.current.Store(&aged)
		if _, err := set.verify(t.Context(), signed); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", what, err, want)
		}
	}
	expect("the first key", 0, rotate(), nil)
	second := rotate()
	expect("a new key", fetchGap, second, nil)
	third := rotate()
	expect("a withdrawn key", time.Minute, second, errSignature)
	server.Close()
	expect("early in an outage", time.Minute, third, nil)
	expect("late in an outage", time.Hour, third, ErrNoSigningKeys)
}
