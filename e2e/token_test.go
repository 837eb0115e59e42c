package e2e_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

const jwtSecret = "0123456789abcdef0123456789abcdef"

var (
	withTokens = env{"SPILLWAY_JWT_SECRET": jwtSecret}
	base64URL  = base64.RawURLEncoding.EncodeToString
)

func mint(header, claims string, sign func(signed []byte) []byte) string {
	signed := base64URL([]byte(header)) + "." + base64URL([]byte(claims))
	return signed + "." + base64URL(sign([]byte(signed)))
}

func byHMAC(secret string) func([]byte) []byte {
	return func(signed []byte) []byte {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(signed)
		return mac.Sum(nil)
	}
}

func claimsOf(tenantID, subject string, more ...string) string {
	usual := fmt.Sprintf(`{"tenant":%q,"sub":%q,"aud":"spillway","exp":%d`, tenantID, subject, time.Now().Add(time.Hour).Unix())
	return strings.Join(append([]string{usual}, more...), ",") + "}"
}

func (d *deployment) holder(tenantID, subject string, more ...string) *tenant {
	return &tenant{d, tenantID, mint(`{"alg":"HS256"}`, claimsOf(tenantID, subject, more...), byHMAC(jwtSecret))}
}

func TestATokenIsRefusedUnlessAllOfItIsRight(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	expectExit(t, d.with(env{"SPILLWAY_JWT_SECRET": "short"}), "needs at least 32", "api")
	d.startAPI(withTokens, env{"SPILLWAY_UNAUTHENTICATED_PER_MINUTE": "1000"})
	signed := func(claims string) string { return mint(`{"alg":"HS256"}`, claims, byHMAC(jwtSecret)) }
	good := claimsOf("acme", "ann")
	for token, says := range map[string]string{
		mint(`{"alg":"none"}`, good, func([]byte) []byte { return nil }):      "signed with one of",
		mint(`{"alg":"RS256"}`, good, byHMAC(jwtSecret)):                      "signed with one of",
		mint(`{"alg":"HS256"}`, good, byHMAC(jwtSecret+"x")):                  "signature",
		signed(strings.Replace(good, `"spillway"`, `"other"`, 1)):             "aud must be",
		signed(strings.Replace(good, `"aud"`, `"x"`, 1)):                      "aud must be",
		signed(strings.Replace(good, `"exp"`, `"x"`, 1)):                      "needs an exp",
		signed(strings.Replace(good, "}", "000}", 1)):                         "in seconds",
		signed(strings.Replace(good, `"exp"`, `"exp":1700000000,"x"`, 1)):     "has expired",
		signed(claimsOf("acme", "ann", `"nbf":4000000000`)):                   "in the future",
		signed(claimsOf("acme", "ann", `"tenant":"birch"`)):                   "each name once",
		signed(claimsOf("acme", "")):                                          "needs a tenant and a sub",
		signed(claimsOf("acme", "ann", `"plan":"gold"`)):                      "plan",
		signed(claimsOf("acme", "ann", `"timezone":"CET"`)):                   "timezone",
		signed(claimsOf("acme", "ann", `"datasets":null`)):                    "datasets must be a list",
		signed(claimsOf("acme", "ann", `"hidden_columns":"total"`)):           "hidden_columns",
		signed(claimsOf("acme", "ann", `"filters":{"field":"id","op":"eq"}`)): "filters",
	} {
		matches(t, (&tenant{d, "acme", token}).call("GET", "/api/usage", "").problem(401, wire.CodeUnauthenticated).Detail, says)
	}
	equal(t, "tenants made by bad tokens", testenv.Value[int](t, d.control, "select count(*) from spillway.tenants"), 0)
	equal(t, "numbers as ids", (&tenant{d, "7", signed(strings.NewReplacer(`"acme"`, "7", `"ann"`, "8").Replace(good))}).call("GET", "/api/usage", "").status, 200)
}

func TestATokenCreatesItsTenantAndSetsItsPlanButNeverLetsOneBackIn(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{plans: "default: {" + roomy + ", datasets: [held]}, pro: {datasets: all}"})
	d.startAPI(withTokens)
	issued := func(ago int64) string { return fmt.Sprint(`"iat":`, time.Now().Unix()-ago) }
	planOf := func(c *tenant) string { return decode[wire.Usage](c.call("GET", "/api/usage", ""), 200).Plan }
	ann := d.holder("acme", "ann")
	matches(t, ann.post(firstHours).problem(422, wire.CodeInvalidRequest).Errors[0].Message, `"orders" is not a report type; use one of held$`)

	upgraded := d.holder("acme", "ann", `"plan":"pro"`, issued(10), `"timezone":"Asia/Tokyo"`)
	report := decode[wire.Report](upgraded.post(firstHours), 202)
	equal(t, "the report", report.CreatedBy+" "+report.Request.Timezone, "ann Asia/Tokyo")
	equal(t, "the plan after an older token", planOf(d.holder("acme", "ann", `"plan":"default"`, issued(20))), "pro")
	d.eventually("a token has confirmed the plan", func() bool {
		planOf(d.holder("acme", "ann", `"plan":"pro"`, issued(0)))
		return testenv.Value[bool](t, d.control, "select plan_set_at > now() - interval '5 seconds' from spillway.tenants")
	})
	equal(t, "the plan after one older than that", planOf(d.holder("acme", "ann", `"plan":"default"`, issued(8))), "pro")

	for _, c := range []struct {
		command string
		status  int
	}{{"suspend", 403}, {"delete", 401}, {"create", 200}} {
		d.spillway("tenant", c.command, "acme")
		d.eventually("the token follows "+c.command, func() bool { return ann.call("GET", "/api/usage", "").status == c.status })
	}
}

func TestATokenSeesOnlyWhatItsSubjectMadeUnderTheSameRestrictions(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI(withTokens)
	d.startWorker()
	const hidden, evens = `"hiddenColumns":["total","email"]`, `"filters":[{"field":"total","op":"gt","value":0}]`
	key, ann := d.tenant("acme"), d.holder("acme", "ann", hidden, evens)
	request := strings.Replace(firstHours, "{", `{"reuse_within":3600,`, 1)
	id := ann.submit(request, "Idempotency-Key: k")
	ann.expectFile(id, "id,created_at\n2,2026-01-01T02:00:00Z\n", 1)
	types := ann.call("GET", "/api/report-types", "").body
	equal(t, "the report types name a hidden column or a closed dataset", strings.Contains(types, "total") || strings.Contains(types, "held"), false)
	webhook := decode[wire.Webhook](ann.call("POST", "/api/webhooks", `{"url":"https://hooks.invalid"}`), 201)
	paths := []string{"/api/reports/" + id, "/api/webhooks/" + webhook.ID, "/api/schedules/" + ann.schedule("").ID}

	sameAgain := d.holder("acme", "ann", `"hidden_columns":["email","total"]`, `"filters":[{"value":0,"op":"gt","field":"total"}]`)
	equal(t, "the same, in another zone", d.holder("acme", "ann", hidden, evens, `"timezone":"Europe/Paris"`).get(id).ID, id)
	equal(t, "a reuse by the same", decode[wire.Report](sameAgain.post(request), 200).ID, id)
	equal(t, "a repeat by the same", sameAgain.submit(request, "Idempotency-Key: k"), id)
	for _, path := range paths {
		equal(t, path+" for the key and the same", fmt.Sprint(key.call("GET", path, "").status, sameAgain.call("GET", path, "").status), "200 200")
	}
	d.spillway("user", "remove", "acme", "bob")

	for _, other := range []*tenant{d.holder("acme", "bob", hidden, evens), d.holder("acme", "ann"), d.holder("acme", "ann", hidden), d.holder("birch", "ann", hidden, evens)} {
		for _, path := range paths {
			other.call("GET", path, "").problem(404, wire.CodeNotFound)
			other.call("DELETE", path, "").problem(404, wire.CodeNotFound)
			matches(t, other.call("GET", path[:strings.LastIndex(path, "/")], "").body, `^\{"\w+":\[\]`)
		}
		other.call("POST", paths[0]+"/cancel", "").problem(404, wire.CodeNotFound)
		other.call("GET", paths[1]+"/deliveries", "").problem(404, wire.CodeNotFound)
		own := other.submit(strings.Replace(request, "{", `{"columns":["id","created_at"],`, 1), "Idempotency-Key: k")
		equal(t, "its list", fmt.Sprint(len(other.list("?status="+string(other.wait(own).Status)).Reports), own == id), "1 false")
	}
	equal(t, "events for ann's webhook", len(ann.deliveries(webhook.ID)), 0)
	equal(t, "the key's list", len(key.list("").Reports), 4)

	d.spillway("user", "remove", "acme", "ann")
	equal(t, "after ann has left", fmt.Sprint(key.call("GET", paths[0], "").status, key.call("GET", paths[1], "").status, key.call("GET", paths[2], "").status), "200 404 404")
}

func TestKeysFromAJWKSRotate(t *testing.T) {
	t.Parallel()
	var published atomic.Value
	var fetches atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		_, _ = fmt.Fprint(w, published.Load())
	}))
	t.Cleanup(server.Close)
	d := deploy(t, setup{})
	d.startAPI(env{"SPILLWAY_JWT_JWKS_URL": server.URL})
	newKey := func(id string) (*tenant, string) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		testenv.Check(t, err)
		point, _ := key.PublicKey.Bytes()
		jwk, _ := json.Marshal(map[string]string{"kty": "EC", "crv": "P-256", "kid": id, "x": base64URL(point[1:33]), "y": base64URL(point[33:])})
		return &tenant{d, "acme", mint(`{"alg":"ES256","kid":"`+id+`"}`, claimsOf("acme", "ann"), func(signed []byte) []byte {
			sum := sha256.Sum256(signed)
			r, s, _ := ecdsa.Sign(rand.Reader, key, sum[:])
			return append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...)
		})}, `{"keys":[{"kty":"future"},{"kty":"oct","k":"` + base64URL([]byte(jwtSecret)) + `"},` + string(jwk) + "]}"
	}
	status := func(c *tenant) int { return c.call("GET", "/api/usage", "").status }
	first, firstSet := newKey("1")
	second, secondSet := newKey("2")

	published.Store("down")
	first.call("GET", "/api/usage", "").problem(503, wire.CodeUnavailable)
	published.Store(firstSet)
	d.eventually("the set is fetched", func() bool { return status(first) == 200 })
	equal(t, "an unknown key, and a shared secret", fmt.Sprint(status(second), status(d.holder("acme", "ann"))), "401 401")
	published.Store(secondSet)
	equal(t, "a key just published", status(second), 200)
	d.eventually("the withdrawn key stops working", func() bool { return status(first) == 401 })
	equal(t, "fetches are few", fetches.Load() < 15, true)
}

func TestListedOriginsMayCallAndReadTheLimits(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	expectExit(t, d.with(env{"SPILLWAY_CORS_ORIGINS": "app.example.com"}), "must be an origin", "api")
	d.startAPI(env{"SPILLWAY_CORS_ORIGINS": "https://App.example.com/, http://localhost:3000"})
	for origin, want := range map[string]string{"https://app.example.com": "https://app.example.com", "https://app.example.com.example.net": ""} {
		preflight := send(t, "OPTIONS", d.api.URL()+"/api/reports", "", "Origin: "+origin,
			"Access-Control-Request-Method: POST", "Access-Control-Request-Headers: authorization,idempotency-key,prefer")
		preflight.expectHeader("Access-Control-Allow-Origin", want)
		equal(t, "the preflight", preflight.status, 204)
	}
	refused := send(t, "GET", d.api.URL()+"/api/usage", "", "Origin: http://localhost:3000")
	refused.expectHeader("Access-Control-Allow-Origin", "http://localhost:3000")
	matches(t, refused.header.Get("Access-Control-Expose-Headers"), "(?i)Retry-After, RateLimit, RateLimit-Policy")
}
