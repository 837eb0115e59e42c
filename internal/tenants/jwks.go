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
	keysFreshFor = 30 * time.Second
	// Keys outlast an outage of their server by this long.
	keysUsableFor = time.Hour
	// However many tokens name an unknown key, they share one fetch in each such span.
	fetchGap     = time.Second
	fetchTimeout = 3 * time.Second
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

func (s *keySet) keysFor(ctx context.Context, header jose.Header) ([]any, error) {
	known := s.current.Load()
	found, mayFetch := known.matching(header), time.Since(known.triedAt) >= fetchGap
	switch {
	case len(found) > 0 && mayFetch && time.Since(known.fetchedAt) > keysFreshFor:
		s.refresh()
	case len(found) == 0 && (mayFetch || known.err == nil):
		select {
		case <-s.refresh():
		case <-ctx.Done():
		}
		known = s.current.Load()
		found = known.matching(header)
	}
	if len(found) == 0 && known.err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoSigningKeys, known.err)
	}
	return found, nil
}

func (f *fetchedKeys) matching(header jose.Header) (found []any) {
	for _, key := range f.keys {
		if slices.Contains([]string{"", key.KeyID}, header.KeyID) && slices.Contains([]string{"", header.Algorithm}, key.Algorithm) && time.Since(f.fetchedAt) < keysUsableFor {
			found = append(found, key.Key)
		}
	}
	return found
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
