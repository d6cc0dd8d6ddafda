// Package serve is what Weir's long-running commands share: where they listen,
// TLS, time limits, and waiting for what they depend on.
package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/spf13/pflag"
)

const (
	headerTimeout = 5 * time.Second
	readTimeout   = 15 * time.Second
	// writeTimeout leaves room for the HTTP API, which may hold a request for a minute.
	writeTimeout = 2 * time.Minute
	idleTimeout  = 2 * time.Minute
	maxHeader    = 96 << 10
	defaultGrace = 5 * time.Second
)

// Options are a server's settings.
type Options struct {
	// Listen is a host:port. Port 0 takes a free one, which is logged.
	Listen string
	// CertFile and KeyFile are PEM files. With neither, the server speaks plain HTTP.
	CertFile, KeyFile string
	// Grace is how long stopping waits for requests before it ends their
	// contexts, and again before it drops them. Zero means 5 seconds.
	Grace time.Duration
}

// Flags binds the options to a command's flags.
func (o *Options) Flags(flags *pflag.FlagSet, listen string) {
	flags.StringVar(&o.Listen, "listen", listen, "the `HOST:PORT` to serve on")
	flags.StringVar(&o.CertFile, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	flags.StringVar(&o.KeyFile, "tls-key", "", "the certificate's private key, a PEM `FILE`")
}

// A Server holds a port, on which [Server.Serve] then serves.
type Server struct {
	// URL is where it listens.
	URL    string
	Logger *slog.Logger

	listener net.Listener
	tls      *tls.Config
	grace    time.Duration
}

// Open checks the options and takes the port, so that a mistake shows before
// any waiting. The caller closes it.
func (o Options) Open(ctx context.Context, logger *slog.Logger) (*Server, error) {
	s := &Server{URL: "http://", Logger: logger, grace: cmp.Or(o.Grace, defaultGrace)}
	if (o.CertFile == "") != (o.KeyFile == "") {
		return nil, errors.New("give both --tls-cert and --tls-key, or neither")
	}
	if o.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		s.URL, s.tls = "https://", &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	if _, _, err := net.SplitHostPort(o.Listen); err != nil {
		return nil, fmt.Errorf("--listen takes HOST:PORT, as in 127.0.0.1:8080, not %q", o.Listen)
	}
	var err error
	if s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", o.Listen); err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	s.URL += s.listener.Addr().String()
	return s, nil
}

// Port returns the server's port.
func (s *Server) Port() int { return s.listener.Addr().(*net.TCPAddr).Port }

// Close gives up the port.
func (s *Server) Close() { _ = s.listener.Close() } // Serve may have closed it.

// Serve serves handler until ctx ends, then lets requests in flight finish.
func (s *Server) Serve(ctx context.Context, handler http.Handler) error {
	requests, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	server := &http.Server{
		Handler: handler, TLSConfig: s.tls, MaxHeaderBytes: maxHeader,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		BaseContext: func(net.Listener) context.Context { return requests },
		ErrorLog:    slog.NewLogLogger(s.Logger.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() {
		if s.tls != nil {
			failed <- server.ServeTLS(s.listener, "", "")
		} else {
			failed <- server.Serve(s.listener)
		}
	}()
	s.Logger.InfoContext(ctx, "listening", "url", s.URL)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	defer time.AfterFunc(s.grace, interrupt).Stop()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*s.grace)
	defer cancel()
	if server.Shutdown(last) != nil {
		return server.Close()
	}
	return nil
}
