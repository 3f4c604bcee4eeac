package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"path/filepath"
	"time"
)

// writeCertificate returns a file that holds a self-signed certificate for loopback, and its key.
func (b *bench) writeCertificate() (string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", err
	}
	subject := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: time.Now(), NotAfter: time.Now().Add(24 * time.Hour)}
	subject.Subject.CommonName = "bench"
	certificate, signErr := x509.CreateCertificate(rand.Reader, subject, subject, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	dir, err := b.folder(map[string]string{
		"server.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})) +
			string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
	})
	return filepath.Join(dir, "server.pem"), errors.Join(signErr, keyErr, err)
}
