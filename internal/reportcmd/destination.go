package reportcmd

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spillway-reports/spillway/internal/format"
	"github.com/spillway-reports/spillway/internal/shell"
	"github.com/spillway-reports/spillway/wire"
)

// destination is the --output flag.
type destination string

const standardOutput destination = "-"

// isFolder means that each file gets its report's own name.
func (d destination) isFolder() bool {
	info, err := os.Stat(string(d))
	return d == "" || os.IsPathSeparator(d[len(d)-1]) || d != standardOutput && err == nil && info.IsDir()
}

// kind is what a name calls for. Its format is empty if it calls for none.
type kind struct {
	format, compression string
	isTabbed            bool
	// stem is the path without the extensions that say so.
	stem string
}

var nearestExtensions = map[string]string{".xls": ".xlsx", ".ods": ".xlsx", ".json": ".jsonl", ".zip": ".csv.gz", ".xz": ".zst", ".bz2": ".gz"}

func (d destination) kind() (k kind, err error) {
	if d.isFolder() {
		return k, nil
	}
	k.format, k.compression, k.stem = format.OfFilename(string(d))
	if extension := strings.ToLower(filepath.Ext(k.stem)); k.format == "" {
		if meant := nearestExtensions[extension]; meant != "" {
			return k, shell.Usagef("there is no format for %s files; end the name with %s", extension, meant)
		}
		if k.format = map[string]string{".tsv": "csv", ".ndjson": "jsonl"}[extension]; k.format != "" {
			k.isTabbed, k.stem = extension == ".tsv", strings.TrimSuffix(k.stem, filepath.Ext(k.stem))
		}
	}
	if k.format != "" {
		k.compression = cmp.Or(k.compression, "none")
	}
	return k, nil
}

// suits fails if the name would lie about that request's file. Parts of the request may be empty.
func (d destination) suits(request wire.Request) error {
	wanted, err := d.kind()
	for _, pair := range [][2]string{{wanted.format, request.Format}, {wanted.compression, request.Compression}} {
		if pair[0] != "" && pair[1] != "" && !strings.EqualFold(pair[0], strings.TrimSpace(pair[1])) {
			return shell.Usagef("%s is not a name for a report that is %s", d, pair[1])
		}
	}
	if wanted.isTabbed && request.CSV != nil && request.CSV.Delimiter != "\t" {
		return shell.Usagef("%s is not a name for a report whose delimiter is %q", d, request.CSV.Delimiter)
	}
	return err
}

// isStream is true of a pipe, a device, and a file that the shell has opened, as with /dev/fd/3.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (!info.Mode().IsRegular() || slices.Contains([]string{"/dev", "/dev/fd", "/proc/self/fd"}, filepath.Dir(path)))
}

// pendingFile takes its name only once it is whole, so a failure leaves any older file as it was.
type pendingFile struct {
	*os.File
	// path is empty for a stream, which is written as the bytes come.
	path string
}

func create(path string) (*pendingFile, error) {
	if destination(path) == standardOutput {
		return &pendingFile{File: os.Stdout}, nil
	}
	if isStream(path) {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		return &pendingFile{File: file}, err
	}
	existing, err := os.Stat(path)
	permissions := fs.FileMode(0o666)
	if err == nil {
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return nil, err
		}
		permissions = existing.Mode().Perm()
	}
	file, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".spillway-"+rand.Text()+".part"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot write in %s: %w", filepath.Dir(path), failed.Err)
	}
	if existing != nil {
		_ = file.Chmod(permissions) // to undo the umask; some file systems have no modes
	}
	return &pendingFile{file, path}, nil
}

func (f *pendingFile) commit() error {
	if f.path == "" {
		return nil
	}
	if err := f.Close(); err != nil {
		return err
	}
	return os.Rename(f.Name(), f.path)
}

// discard does nothing after a commit.
func (f *pendingFile) discard() {
	if f.path != "" {
		_, _ = f.Close(), os.Remove(f.Name())
	}
}
