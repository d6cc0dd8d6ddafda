// Package supplier is the sample travel supplier that the shipped agents call:
// an HTTP service that sells a fictional catalogue of rooms and seats.
package supplier

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // Registers the driver.
)

//go:embed migrations/*.sql
var migrations embed.FS

// Config configures a supplier.
type Config struct {
	// Path is the SQLite file, which is made if absent. It is required.
	Path string
	// CatalogFile is a JSON catalogue. Empty means the built-in one.
	CatalogFile string
	// Logger gets internal errors. Nil means slog's default.
	Logger *slog.Logger
}

// Supplier holds a catalogue and what has been sold from it.
type Supplier struct {
	catalog *catalog
	db      *sql.DB
	logger  *slog.Logger
}

// Open reads the catalogue, then opens and migrates the database.
func Open(ctx context.Context, config Config) (*Supplier, error) {
	if config.Path == "" {
		return nil, errors.New("supplier: set the path of its database file")
	}
	catalog, err := loadCatalog(config.CatalogFile)
	if err != nil {
		return nil, fmt.Errorf("catalogue: %w", err)
	}
	db, err := openDatabase(ctx, config.Path)
	if err != nil {
		return nil, fmt.Errorf("supplier database %s: %w", config.Path, err)
	}
	if config.Logger == nil {
		config.Logger = slog.Default()
	}
	return &Supplier{catalog: catalog, db: db, logger: config.Logger}, nil
}

// Close closes the database.
func (s *Supplier) Close() error { return s.db.Close() }

func openDatabase(ctx context.Context, path string) (*sql.DB, error) {
	// It holds guests' names, and SQLite would let every user read it.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	// Taking the write lock as a transaction begins keeps two buyers from
	// counting the same last room.
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+
		"?_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)&_pragma=synchronous(full)&_pragma=foreign_keys(on)")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	if err := migrate(ctx, db); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func migrate(ctx context.Context, db *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}
