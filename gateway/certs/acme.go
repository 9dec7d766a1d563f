package certs

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"github.com/caddyserver/certmagic"
	"go.uber.org/zap"
)

// ACMEOptions say which certificates to obtain, and from whom.
type ACMEOptions struct {
	Domains   []string
	Email     string
	Directory string // the authority's URL; by default that of Let's Encrypt
	CA        string // a PEM file of roots to trust when talking to the authority
	Storage   string // a folder; by default poolgate/acme in the user's config folder

	// The gateway's own listeners, where challenges arrive. HTTPAddress is the
	// one that serves [Redirect], or "" to use TLS-ALPN-01 alone.
	TLSAddress, HTTPAddress string
}

// ACME obtains and renews one listener's certificates. It outlives reloads for
// as long as it [ACME.Matches] the config.
type ACME struct {
	options ACMEOptions
	domains []string
	storage string
	roots   *x509.CertPool
	log     *slog.Logger

	loaded chan struct{} // closed by Run, once it has set the fields below
	config *certmagic.Config
	issuer *certmagic.ACMEIssuer
}

// NewACME checks the options. It neither writes a file nor contacts anyone.
func NewACME(o ACMEOptions, log *slog.Logger) (*ACME, error) {
	a := &ACME{options: o, storage: o.Storage, log: log, loaded: make(chan struct{})}
	if len(o.Domains) == 0 {
		return nil, errors.New("domains is empty")
	}
	for _, domain := range o.Domains {
		domain = strings.ToLower(strings.TrimSuffix(domain, "."))
		switch {
		case strings.Contains(domain, "*"):
			return nil, fmt.Errorf("%s: a wildcard needs a DNS challenge; list each name, or give the certificate as files", domain)
		case !certmagic.SubjectQualifiesForCert(domain):
			return nil, fmt.Errorf("%q is not a domain name", domain)
		case a.directory() == certmagic.LetsEncryptProductionCA && !certmagic.SubjectQualifiesForPublicCert(domain):
			return nil, fmt.Errorf("%s is not a public name, so Let's Encrypt will not certify it", domain)
		}
		a.domains = append(a.domains, domain)
	}
	if a.storage == "" {
		folder, err := os.UserConfigDir()
		if err != nil {
			return nil, fmt.Errorf("storage is not set, and has no default here: %w", err)
		}
		a.storage = filepath.Join(folder, "poolgate", "acme")
	}
	var err error
	if a.roots, err = loadRoots(o.CA); err != nil {
		return nil, err
	}
	return a, nil
}

// Matches reports whether a was made from these options. If not, a new one can
// take its place at once, since that begins with the stored certificates.
func (a *ACME) Matches(o ACMEOptions) bool { return reflect.DeepEqual(a.options, o) }

func (a *ACME) directory() string {
	return cmp.Or(a.options.Directory, certmagic.LetsEncryptProductionCA)
}

// Run obtains and renews certificates until the context ends. It logs failures
// and tries again. Call it once, after the listeners are bound: certmagic opens
// a challenge's port itself if it finds it free. Handshakes wait until Run has
// read the stored certificates.
func (a *ACME) Run(ctx context.Context) {
	log := zap.New(slogCore{a.log.With("component", "acme").Handler()})
	cache := certmagic.NewCache(certmagic.CacheOptions{
		Logger: log,
		GetConfigForCert: func(certmagic.Certificate) (*certmagic.Config, error) {
			return a.config, nil
		},
	})
	defer cache.Stop()
	a.configure(cache, log)
	for _, domain := range a.domains {
		// ManageAsync obtains what is missing and reports what is unreadable.
		_, _ = a.config.CacheManagedCertificate(ctx, domain)
	}
	close(a.loaded)

	if err := errors.Join(cache.RenewManagedCertificates(ctx), a.config.ManageAsync(ctx, a.domains)); err != nil {
		a.log.Error("cannot manage certificates", "error", err)
	}
	<-ctx.Done()
}

func (a *ACME) configure(cache *certmagic.Cache, log *zap.Logger) {
	a.config = certmagic.New(cache, certmagic.Config{
		Storage:           &certmagic.FileStorage{Path: a.storage},
		Logger:            log,
		Issuers:           []certmagic.Issuer{}, // nil would bring in the package's default
		DefaultServerName: a.domains[0],
		// Stapling would put a network call before the first handshake.
		OCSP: certmagic.OCSPConfig{DisableStapling: true},
	})
	host, tlsPort := splitAddress(a.options.TLSAddress)
	_, httpPort := splitAddress(a.options.HTTPAddress)
	a.issuer = certmagic.NewACMEIssuer(a.config, certmagic.ACMEIssuer{
		CA:                   a.directory(),
		TrustedRoots:         a.roots,
		Email:                a.options.Email,
		Agreed:               true,
		Logger:               log,
		ListenHost:           host,
		AltTLSALPNPort:       tlsPort,
		AltHTTPPort:          httpPort,
		DisableHTTPChallenge: a.options.HTTPAddress == "",
	})
	a.config.Issuers = []certmagic.Issuer{a.issuer}
}

func (a *ACME) awaitLoaded(ctx context.Context) error {
	select {
	case <-a.loaded:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *ACME) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if err := a.awaitLoaded(hello.Context()); err != nil {
		return nil, err
	}
	return a.config.GetCertificateWithContext(hello.Context(), hello)
}

// answersChallenge reports whether the request was an HTTP-01 challenge of ours.
func (a *ACME) answersChallenge(w http.ResponseWriter, r *http.Request) bool {
	return certmagic.LooksLikeHTTPChallenge(r) && a.awaitLoaded(r.Context()) == nil && a.issuer.HandleHTTPChallenge(w, r)
}

// splitAddress returns port 0 for an address that has none.
func splitAddress(address string) (host string, port int) {
	host, digits, _ := net.SplitHostPort(address)
	port, _ = strconv.Atoi(digits)
	return host, port
}
