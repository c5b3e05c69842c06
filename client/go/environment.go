package telesym

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strconv"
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
	return strings.TrimPrefix(string(text), "\ufeff"), err
}

// defaultCredentials are TLS if the variables of the commands ask for it, else plain text.
func defaultCredentials() (credentials.TransportCredentials, error) {
	asked, err := strconv.ParseBool(cmp.Or(strings.TrimSpace(os.Getenv("TELESYM_TLS")), "0"))
	if err != nil {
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
