package edge

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"example.com/poolgate/e2e/rig"
)

// authority is a private CA. Its certificate is in file.
type authority struct {
	t     *testing.T
	root  identity
	roots *x509.CertPool
	file  string
}

// identity is a certificate and its key, also as files.
type identity struct {
	tls.Certificate
	certFile, keyFile string
}

func newAuthority(t *testing.T) *authority {
	a := &authority{t: t, roots: x509.NewCertPool()}
	a.root = a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "test CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	a.roots.AddCert(a.root.Leaf)
	a.file = a.root.certFile
	return a
}

// issue makes a certificate for a name or an address, for a server or a client.
func (a *authority) issue(name string) identity {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	if ip := net.ParseIP(name); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{name}
	}
	return a.sign(template)
}

func (a *authority) sign(template *x509.Certificate) identity {
	t := a.t
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rig.Must(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	parent, signer := a.root.Leaf, a.root.PrivateKey
	if parent == nil {
		parent, signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	rig.Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	rig.Must(t, err)

	id := identity{certFile: writePEM(t, "CERTIFICATE", der), keyFile: writePEM(t, "PRIVATE KEY", keyDER)}
	id.Certificate, err = tls.LoadX509KeyPair(id.certFile, id.keyFile)
	rig.Must(t, err)
	return id
}

func writePEM(t *testing.T, kind string, der []byte) string {
	return rig.WriteFile(t, t.TempDir(), "file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
}

// yaml is the identity as the keys of a `tls` mapping.
func (id identity) yaml() string { return "cert: " + id.certFile + ", key: " + id.keyFile }

// launch runs a gateway on a config that has its own `listen`.
func launch(t *testing.T, config string) *rig.Gateway {
	t.Helper()
	dir := t.TempDir()
	rig.WriteFile(t, dir, "gateway.yaml", "admin: 127.0.0.1:0\n"+config)
	return rig.Launch(t, rig.Command(t, dir))
}
