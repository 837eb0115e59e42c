package tenants

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/singleflight"
)

const (
	// Keys are fetched again in the background after the first of these, and before they are used after the second.
	keysFreshFor, keysTrustedFor = 30 * time.Second, 50 * time.Second
	// Keys outlast an outage of their server by this long.
	keysUsableFor = time.Hour
	// However many tokens name an unknown key, they share one fetch in each such span.
	fetchGap     = time.Second
	fetchTimeout = 3 * time.Second
	mostWaiting  = 256
	maxSetBytes  = 1 << 20
)

// ErrNoSigningKeys means that no token can be verified for now.
var ErrNoSigningKeys = errors.New("the JWKS cannot be fetched")

var publicKeyAlgorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// keySet is the operator's JWKS, fetched when it is stale or lacks a token's key.
type keySet struct {
	url      string
	current  atomic.Pointer[fetchedKeys]
	fetching singleflight.Group
	waiting  atomic.Int32
}

type fetchedKeys struct {
	keys []jose.JSONWebKey
	// err is the outcome of the try at triedAt, and fetchedAt the last that succeeded.
	fetchedAt, triedAt time.Time
	err                error
}

func newKeySet(address string) (*keySet, error) {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, fmt.Errorf("%q must be a URL such as https://example.com/.well-known/jwks.json", address)
	}
	s := &keySet{url: address}
	s.current.Store(&fetchedKeys{})
	return s, nil
}

// verify tries the known keys and, unless they are recent and one of them fits, those that are published now.
func (s *keySet) verify(ctx context.Context, signed *jose.JSONWebSignature) ([]byte, error) {
	known := s.current.Load()
	payload, err := known.verify(signed)
	sinceTried := time.Since(known.triedAt)
	if err == nil && sinceTried < keysTrustedFor || known.err != nil && sinceTried < fetchGap {
		if sinceTried > keysFreshFor {
			s.refresh()
		}
		return payload, err
	}
	refreshed := s.refresh()
	defer s.waiting.Add(-1)
	if s.waiting.Add(1) <= mostWaiting { // forged tokens must not be able to hold every connection
		select {
		case <-refreshed:
			return s.current.Load().verify(signed)
		case <-ctx.Done():
		}
	}
	if err == nil || known.triedAt.IsZero() {
		return nil, ErrNoSigningKeys
	}
	return nil, err
}

func (f *fetchedKeys) verify(signed *jose.JSONWebSignature) ([]byte, error) {
	header := signed.Signatures[0].Header
	for _, key := range f.keys {
		if slices.Contains([]string{"", key.KeyID}, header.KeyID) && slices.Contains([]string{"", header.Algorithm}, key.Algorithm) && time.Since(f.fetchedAt) < keysUsableFor {
			if payload, err := signed.Verify(key.Key); err == nil {
				return payload, nil
			}
		}
	}
	if f.err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoSigningKeys, f.err)
	}
	return nil, errSignature
}

// refresh waits out the gap and does not skip the fetch, so that a key works from the moment that it is published.
func (s *keySet) refresh() <-chan singleflight.Result {
	return s.fetching.DoChan("", func() (any, error) {
		next := *s.current.Load()
		time.Sleep(time.Until(next.triedAt.Add(fetchGap)))
		keys, err := s.fetch()
		if err != nil && next.err == nil {
			slog.Warn("cannot fetch the JWKS", "error", err)
		}
		if next.triedAt, next.err = time.Now(), err; err == nil {
			next.keys, next.fetchedAt = keys, next.triedAt
		}
		s.current.Store(&next)
		return nil, nil
	})
}

func (s *keySet) fetch() (keys []jose.JSONWebKey, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var set struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(io.LimitReader(response.Body, maxSetBytes)).Decode(&set); err != nil || response.StatusCode != http.StatusOK || set.Keys == nil {
		return nil, fmt.Errorf("the answer, %s, is not a key set", response.Status)
	}
	// One at a time, because a set may also hold keys of other kinds and for other uses.
	for _, text := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	return keys, nil
}
