package main

import (
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

// tlsConfig returns nil for plain HTTP. A flag that is given but empty is refused, so that a path that failed to arrive
// leaves no unencrypted server.
func tlsConfig(command *cobra.Command, certFile, keyFile string) (*tls.Config, error) {
	if !command.Flags().Changed("tls-cert") && !command.Flags().Changed("tls-key") {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, errors.New("--tls-cert and --tls-key each need a file")
	}
	const maxFileBytes = 1 << 20
	cert, err := readSmallText(certFile, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert: %w", err)
	}
	key, err := readSmallText(keyFile, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("--tls-key: %w", err)
	}
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}}, nil
}
