// Package console serves the tenants' web console and the API's reference page, from the program itself.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
)

//go:embed assets/*.html assets/*.css assets/*.js assets/*.svg
var assets embed.FS

// With trusted types required and none allowed, no script can turn a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// The system's own table of types may be missing, or wrong.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml",
}

// Pages is each file by its path.
type Pages map[string]http.Handler

// Load gives /docs, and / unless the console is switched off. The files that they load have the version
// of all of them in their paths, so a browser keeps them for good and never mixes two releases.
func Load(withConsole bool) (Pages, error) {
	names, err := fs.Glob(assets, "assets/*")
	files, version := map[string][]byte{}, sha256.New()
	for _, name := range names {
		if files[name], err = assets.ReadFile(name); err != nil {
			return nil, err
		}
		version.Write(files[name])
	}
	folder := fmt.Sprintf("assets/%x/", version.Sum(nil)[:6])
	pages := Pages{}
	for name, content := range files {
		if extension := path.Ext(name); extension != ".html" {
			pages["/"+folder+path.Base(name)] = serve(content, contentTypes[extension], "public, max-age=31536000, immutable")
		} else if route := strings.TrimSuffix(strings.TrimSuffix(path.Base(name), extension), "index"); route != "" || withConsole {
			pages["/"+route] = serve(bytes.ReplaceAll(content, []byte(`"assets/`), []byte(`"`+folder)), contentTypes[extension], "no-cache")
		}
	}
	return pages, err
}

func serve(content []byte, contentType, caching string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for name, value := range map[string]string{
			"Content-Type": contentType, "Cache-Control": caching, "Content-Security-Policy": policy, "Referrer-Policy": "no-referrer",
		} {
			w.Header().Set(name, value)
		}
		_, _ = w.Write(content) // fails only if the caller has gone
	}
}
