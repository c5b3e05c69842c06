package telesym

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// defaultToken is the token that the variables of the commands give, or "".
func defaultToken() (string, error) {
	token, path := strings.TrimSpace(os.Getenv("TELESYM_TOKEN")), os.Getenv("TELESYM_TOKEN_FILE")
	if token != "" || path == "" {
		return token, nil
	}
	text, err := os.ReadFile(path)
	if err != nil && strings.Contains(path, "tsym_") {
		return "", errors.New("TELESYM_TOKEN_FILE takes the path of a file, not the token itself")
	}
	if err != nil {
		return "", err
	}
	if token = strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")); token == "" {
		return "", fmt.Errorf("%s: it has no token", path)
	}
	return token, nil
}

// defaultCredentials are TLS if the variables of the commands ask for it, else plain text.
func defaultCredentials() (credentials.TransportCredentials, error) {
	asked := false
	switch strings.ToLower(strings.TrimSpace(os.Getenv("TELESYM_TLS"))) {
	case "", "0", "false", "f", "no", "n":
	case "1", "true", "t", "yes", "y":
		asked = true
	default:
		return nil, errors.New("TELESYM_TLS must be 1 or 0")
	}
	ca, cert, key := os.Getenv("TELESYM_TLS_CA"), os.Getenv("TELESYM_TLS_CERT"), os.Getenv("TELESYM_TLS_KEY")
	if !asked && ca+cert+key == "" {
		return insecure.NewCredentials(), nil
	}
	config := new(tls.Config)
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(pem), "\ufeff"))) {
			return nil, fmt.Errorf("%s holds no certificate in PEM form", ca)
		}
	}
	if (cert == "") != (key == "") {
		return nil, errors.New("TELESYM_TLS_CERT and TELESYM_TLS_KEY go together")
	}
	if cert != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", cert, key, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return credentials.NewTLS(config), nil
}
