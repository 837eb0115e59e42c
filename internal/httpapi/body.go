package httpapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/spillway-reports/spillway/internal/validate"
	"github.com/spillway-reports/spillway/wire"
)

const (
	largeBodyBytes = 8 << 10
	bodyTimeout    = 10 * time.Second
)

// describeBody comes after its route, or huma would read the body, rounding large numbers and accepting repeated fields.
func describeBody[Body any](api huma.API, path string) {
	api.OpenAPI().Paths[path].Post.RequestBody = &huma.RequestBody{Required: true, Content: jsonContent(schemaOf[Body](api))}
}

func schemaOf[Body any](api huma.API) *huma.Schema {
	return api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[Body](), true, "")
}

func jsonContent(schema *huma.Schema) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{"application/json": {Schema: schema}}
}

// withBody reads the call's body, and gives it to parse once there is room for that.
func withBody[Parsed any](ctx context.Context, a *API, c *call, parse func([]byte) (Parsed, error)) (none Parsed, _ error) {
	body, err := c.readBody()
	if err != nil {
		return none, err
	}
	if len(body) > largeBodyBytes {
		release, err := a.parsers.Acquire(ctx, c.client)
		if err != nil {
			return none, err
		}
		defer release()
	}
	return parse(body)
}

// readBody ignores Content-Type, since curl's default is that of a form.
func (c *call) readBody() ([]byte, error) {
	r := c.r
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, newProblem(http.StatusUnsupportedMediaType, wire.CodeUnsupportedEncoding, "Send the body uncompressed, with no Content-Encoding.")
	}
	if r.ContentLength > validate.MaxBodyBytes {
		return nil, bodyTooLarge()
	}
	c.expectBodyWithin(bodyTimeout)
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, validate.MaxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, bodyTooLarge()
	} else if err != nil {
		return nil, newProblem(http.StatusBadRequest, wire.CodeMalformedJSON, "The body did not arrive whole. Send it again.")
	}
	return body, nil
}

func bodyTooLarge() error {
	return newProblem(http.StatusRequestEntityTooLarge, wire.CodeBodyTooLarge,
		fmt.Sprintf("The body is larger than %d KiB. Use fewer or shorter filter values.", validate.MaxBodyBytes>>10))
}
