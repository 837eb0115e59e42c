package httpapi

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spillway-reports/spillway/wire"
)

// query refuses what huma would pass over, so that a mistyped dry run never makes the real thing.
func (c *call) query(allowed ...string) (url.Values, error) {
	query, err := url.ParseQuery(c.r.URL.RawQuery)
	if err != nil {
		return nil, invalid(wire.Fault{Location: "query", Message: "cannot be read; percent-encode any % or ; in it"})
	}
	for name, values := range query {
		location := fmt.Sprintf("query.%.64s", name)
		if !slices.Contains(allowed, name) {
			return nil, invalid(wire.Fault{Location: location, Message: "is not a parameter; the parameters are " + cmp.Or(strings.Join(allowed, ", "), "none")})
		} else if len(values) > 1 {
			return nil, invalid(wire.Fault{Location: location, Message: "appears more than once; send it once"})
		}
	}
	return query, nil
}
