package httpapi

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/rs/cors"
)

// Origins are the sites whose pages may call the API.
type Origins []string

// ParseOrigins gives each entry as a browser would send it.
func ParseOrigins(entries []string) (Origins, error) {
	var origins Origins
	for _, entry := range entries {
		origin := strings.ToLower(strings.TrimSuffix(strings.TrimSpace(entry), "/"))
		u, err := url.Parse(origin)
		if origin != "*" && (err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host) {
			return nil, fmt.Errorf("%q must be an origin with no path, such as https://app.example.com or https://*.example.com", entry)
		}
		origins = append(origins, strings.TrimSuffix(origin, map[string]string{"http": ":80", "https": ":443"}[u.Scheme]))
	}
	return origins, nil
}

// allow stands before the guard, since a preflight has no key and a refusal must be readable too.
func (o Origins) allow(next http.Handler) http.Handler {
	if len(o) == 0 {
		return next
	}
	return cors.New(cors.Options{
		AllowedOrigins: o,
		AllowedMethods: []string{http.MethodGet, http.MethodPost, http.MethodDelete},
		// No cookie is ever a credential, so no header can do harm. Tracing libraries add their own.
		AllowedHeaders: []string{"*"},
		ExposedHeaders: []string{"Location", "Retry-After", "RateLimit", "RateLimit-Policy", "Preference-Applied", slowedHeader, requestIDHeader},
		MaxAge:         7200,
	}).Handler(next)
}
