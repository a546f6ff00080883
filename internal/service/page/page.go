// Package page is the web page, and the door in front of it and its API.
//
// A confined command can reach loopback, and so can any site in the operator's
// browser. The door lets nothing through to the API without the secret, which is
// made anew at each start: one that is sent to the port while another program
// holds it is worth nothing.
package page

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"

	"golang.org/x/net/netutil"
)

//go:embed static/*.html static/*.css static/*.js static/*.svg
var static embed.FS

// maxConnections keeps whoever floods the port from using up the descriptors that the rest of the service needs.
const maxConnections = 256

// Door is the page's listener.
type Door struct {
	net.Listener
	Address  string // the page's, without the secret
	Loopback bool

	name   string // the host that it was asked to listen on
	secret string
}

// Listen opens the port. An address without a host means loopback.
func Listen(ctx context.Context, address string) (*Door, error) {
	name, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q; write a host and a port, like 127.0.0.1:7433", address)
	}
	if name == "" {
		name = "127.0.0.1"
	}
	listener, err := (&net.ListenConfig{Control: exclusive}).Listen(ctx, "tcp", net.JoinHostPort(name, port))
	if err != nil {
		return nil, fmt.Errorf("cannot serve the page: %w; name another address with --listen, or none for a free port", err)
	}
	bound := *listener.Addr().(*net.TCPAddr)
	d := &Door{Listener: netutil.LimitListener(listener, maxConnections), Loopback: bound.IP.IsLoopback(), name: name, secret: rand.Text()}
	if bound.IP.IsUnspecified() {
		bound.IP = net.IPv4(127, 0, 0, 1)
	}
	// Not "localhost": a browser may try ::1 first, where another program can have the same port.
	d.Address = "http://" + bound.String() + "/"
	return d, nil
}

// Link is the address with the secret as its fragment, which a browser never sends.
func (d *Door) Link() string { return d.Address + "#" + d.secret }

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Handler serves the page, and passes on to api the requests that carry the secret.
func (d *Door) Handler(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		switch origin := r.Header.Get("Origin"); {
		case !d.knows(r.Host):
			Refuse(w, http.StatusForbidden, "this is not a name of the service; use the link that `paddock ui` prints")
		case origin != "" && origin != "http://"+r.Host:
			Refuse(w, http.StatusForbidden, "requests from other sites are refused")
		case !strings.HasPrefix(r.URL.Path, "/api/"):
			serveFile(w, r)
		case !d.admits(r.Header.Get("Authorization")):
			h.Set("WWW-Authenticate", "Bearer")
			h.Set("Connection", "close")
			Refuse(w, http.StatusUnauthorized, "send the fragment of the link that `paddock ui` prints, as a bearer token")
		default:
			api.ServeHTTP(w, r)
		}
	})
}

// knows refuses the names that another site could point at this machine. The port may be a tunnel's.
func (d *Door) knows(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if ip, err := netip.ParseAddr(name); err == nil {
		return ip.IsLoopback() || !d.Loopback
	}
	return strings.EqualFold(name, "localhost") || strings.EqualFold(name, d.name)
}

func (d *Door) admits(authorization string) bool {
	scheme, token, _ := strings.Cut(authorization, " ")
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(token), []byte(d.secret)) == 1
}

func serveFile(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Path
	if name == "/" {
		name = "/index.html"
	}
	content, err := static.ReadFile("static" + name)
	if err != nil || r.Method != http.MethodGet && r.Method != http.MethodHead {
		Refuse(w, http.StatusNotFound, "there is no such page")
		return
	}
	// Not the system's table: the Windows registry often calls a script plain text.
	types := map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
	w.Header().Set("Content-Type", types[path.Ext(name)]+"; charset=utf-8")
	_, _ = w.Write(content) // the browser may have gone
}

// Refuse answers with an error.
func Refuse(w http.ResponseWriter, code int, why string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": why}) // the caller may have gone
}
