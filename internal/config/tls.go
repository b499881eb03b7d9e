package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/outboxrouter/outbox-router/internal/textfile"
)

// TLS says whom to trust, and who we are. There is no way to turn verification off.
type TLS struct {
	Enabled    bool   `yaml:"enabled"` // true if the section is there and does not say otherwise
	CAFile     string `yaml:"ca_file"` // empty means the system's authorities
	CertFile   string `yaml:"cert_file"`
	KeyFile    string `yaml:"key_file"`
	ServerName string `yaml:"server_name"`
}

const maxPEMMiB = 4

// check also resolves the files against the configuration's folder.
func (t *TLS) check(r *report, section, folder string) {
	if t.Enabled = t.Enabled || r.has(section) && !r.has(section+".enabled"); !t.Enabled {
		return
	}
	for _, path := range []*string{&t.CAFile, &t.CertFile, &t.KeyFile} {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(folder, *path)
		}
	}
	if (t.CertFile == "") != (t.KeyFile == "") {
		r.addf(section, "cert_file and key_file go together; both may name one file")
	} else if _, err := t.load(); errors.Is(err, os.ErrNotExist) {
		r.addf(section, "%v; a relative path starts at the configuration's folder", err)
	} else if err != nil {
		r.addf(section, "%v", err)
	}
}

// load reads the files. It runs for each new connection, so a renewed certificate needs no restart.
func (t TLS) load() (*tls.Config, error) {
	config := &tls.Config{ServerName: t.ServerName, MinVersion: tls.VersionTLS12}
	if t.CAFile != "" {
		authorities, err := readPEM(t.CAFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no certificate in PEM form; convert a JKS, PKCS #12 or DER file first", t.CAFile)
		}
	}
	if t.CertFile == "" {
		return config, nil
	}
	certificate, err := readPEM(t.CertFile)
	if err != nil {
		return nil, err
	}
	key, err := readPEM(t.KeyFile)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a certificate and its unencrypted key in PEM form: %w", t.CertFile, t.KeyFile, err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

func readPEM(path string) ([]byte, error) {
	text, err := textfile.Read(path, maxPEMMiB)
	// The error would quote the path, and a key that was pasted in place of one with it.
	if pathErr, ok := err.(*os.PathError); ok && strings.Contains(path, "-----") { //nolint:errorlint // it is not wrapped
		return nil, fmt.Errorf("give a file's path, not its content: %w", pathErr.Err)
	}
	return text, err
}
