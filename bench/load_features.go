//go:build linux

package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
)

// checkResponse also sees that the route's feature was at work.
func (l *load) checkResponse(r *rig, got response, err error) error {
	switch {
	case l.location != "" && got.header.Get("Location") == l.location:
		return nil
	case l.location != "":
		return errors.Join(errors.New("the response is not the redirect"), err)
	case err != nil:
		return err
	case got.header.Get("Content-Encoding") != l.coding:
		return fmt.Errorf("the response's coding is %q", got.header.Get("Content-Encoding"))
	}
	if l.keepsCookie && r.headers == nil {
		cookie, err := http.ParseSetCookie(got.header.Get("Set-Cookie"))
		if err != nil {
			return fmt.Errorf("the sticky cookie: %w", err)
		}
		r.headers = []string{"Cookie: " + cookie.Name + "=" + cookie.Value}
	}
	body, err := decompress([]byte(got.body), l.coding)
	if err == nil && string(body) != l.body() {
		err = fmt.Errorf("wrong response to %s: %d bytes, starting %.60q", l.path, len(body), body)
	}
	return err
}

func decompress(body []byte, coding string) ([]byte, error) {
	switch coding {
	case "gzip":
		r, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(r)
	case "zstd":
		return zstd.DecodeTo(nil, body)
	}
	return body, nil
}

func presentCertificate(r *rig, t *http.Transport) {
	both := filepath.Join(r.setup.Dir, "both.pem")
	t.TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		cert, err := tls.LoadX509KeyPair(both, both)
		return &cert, err
	}
}

func sendProxyHeader(r *rig, t *http.Transport) {
	t.DisableKeepAlives = true
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil && address != r.setup.Admin {
			_, err = io.WriteString(conn, "PROXY TCP4 192.0.2.1 127.0.0.1 4000 80\r\n")
		}
		return conn, err
	}
}

// runClients is the load for connections that neither wrk nor h2load can make.
func (l *load) runClients(ctx context.Context, r *rig, d time.Duration) (t totals, err error) {
	var mu sync.Mutex
	var clients sync.WaitGroup
	var latencies []float64
	steps := make([]func() error, cmp.Or(l.connections, 64))
	for i := range steps {
		steps[i] = func() error { return l.compareResponse(ctx, r) }
		if l.echoes {
			socket, err := r.openWebSocket(ctx)
			if err != nil {
				return t, err
			}
			defer socket.Close()
			steps[i] = echoer(socket)
		}
	}
	start := time.Now()
	for _, step := range steps {
		clients.Go(func() {
			for failed := false; !failed && time.Since(start) < d; {
				began, failure := time.Now(), step()
				mu.Lock()
				latencies, err = append(latencies, 1000*ms(time.Since(began))), cmp.Or(err, failure)
				failed = err != nil
				mu.Unlock()
			}
		})
	}
	clients.Wait()
	return totals{requests: len(latencies), elapsed: time.Since(start), p50: quantile(latencies, 0.5), p99: quantile(latencies, 0.99)}, err
}
