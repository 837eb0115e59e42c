package webhooks

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const postTimeout = 10 * time.Second

// Endpoint is where deliveries go, and the secret that signs them.
type Endpoint struct{ URL, Secret string }

// guarded is a transport that holds each connection to the rule, at the moment that it is dialled.
// It uses no proxy, which would dial for it, and keeps no connection.
type guarded Rule

func (g guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	dialer := net.Dialer{Timeout: postTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		target, _ := netip.ParseAddrPort(address) // the zero address is not public
		return Rule(g).Check(target.Addr(), request.URL.Scheme == "https")
	}}
	transport := http.Transport{
		DialContext: dialer.DialContext, TLSHandshakeTimeout: postTimeout, DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 32 << 10,
	}
	return transport.RoundTrip(request)
}

// post gives the answer's status, and reads none of its body.
func post(ctx context.Context, transport http.RoundTripper, to Endpoint, id string, body []byte) (status int, err error) {
	signer, err := standardwebhooks.NewWebhook(to.Secret)
	if err != nil {
		return 0, err
	}
	now := time.Now()
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	for name, value := range map[string]string{
		"Content-Type": "application/json", "User-Agent": "Spillway", standardwebhooks.HeaderWebhookID: id,
		standardwebhooks.HeaderWebhookTimestamp: strconv.FormatInt(now.Unix(), 10), standardwebhooks.HeaderWebhookSignature: signature,
	} {
		request.Header.Set(name, value)
	}
	client := http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	_ = response.Body.Close()
	return response.StatusCode, nil
}

// describe is empty for a success. It never quotes the error, which may name hosts of the operator's.
func describe(status int, err error) string {
	_, badName := errors.AsType[*net.DNSError](err)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case badName, errors.Is(err, errNotPublic): // the same words, or they would tell which internal names exist
		return "The host has no public address."
	case errors.Is(err, errNotHTTPS):
		return "The URL must start with https://."
	case badCertificate:
		return "The TLS certificate is not valid."
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("There was no answer within %s.", postTimeout)
	case err != nil:
		return "The connection failed."
	case status/100 == 2:
		return ""
	case status/100 == 3:
		return fmt.Sprintf("The answer was %d, and redirects are not followed.", status)
	default:
		return fmt.Sprintf("The answer was %d.", status)
	}
}
