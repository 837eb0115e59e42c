package reportcmd

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spillway-reports/spillway/internal/format"
	"github.com/spillway-reports/spillway/internal/shell"
)

// destination is the --output flag.
type destination string

const standardOutput destination = "-"

// isFolder means that each file gets its report's own name.
func (d destination) isFolder() bool {
	info, err := os.Stat(string(d))
	return d == "" || os.IsPathSeparator(d[len(d)-1]) || d != standardOutput && err == nil && info.IsDir()
}

// kind is what the name calls for. The format is empty if it calls for none.
func (d destination) kind() (name, compression string, err error) {
	if d.isFolder() {
		return "", "", nil
	}
	name, compression, stem := format.OfFilename(string(d))
	if extension := strings.ToLower(filepath.Ext(stem)); name == "" {
		if meant := map[string]string{".xls": ".xlsx", ".ods": ".xlsx", ".json": ".jsonl", ".zip": ".csv.gz"}[extension]; meant != "" {
			return "", "", shell.Usagef("there is no format for %s files; end the name with %s", extension, meant)
		}
		name = map[string]string{".tsv": "csv", ".ndjson": "jsonl"}[extension]
	}
	if name != "" {
		compression = cmp.Or(compression, "none")
	}
	return name, compression, nil
}

// suits fails if the name would lie about a file of that kind. Either part may be empty.
func (d destination) suits(name, compression string) error {
	wantedName, wantedCompression, err := d.kind()
	for _, pair := range [][2]string{{wantedName, name}, {wantedCompression, compression}} {
		if pair[0] != "" && pair[1] != "" && !strings.EqualFold(pair[0], strings.TrimSpace(pair[1])) {
			return shell.Usagef("%s is not a name for a report that is %s", d, pair[1])
		}
	}
	return err
}

// pendingFile takes its name only once it is whole, so a failure leaves any older file as it was.
type pendingFile struct {
	*os.File
	// path is empty for a pipe or a device, which is written as the bytes come.
	path string
}

func create(path string) (*pendingFile, error) {
	if destination(path) == standardOutput {
		return &pendingFile{File: os.Stdout}, nil
	}
	existing, err := os.Stat(path)
	if err == nil && !existing.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		return &pendingFile{File: file}, err
	}
	permissions := fs.FileMode(0o666)
	if err == nil {
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return nil, err
		}
		permissions = existing.Mode().Perm()
	}
	file, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".spillway-"+rand.Text()+".part"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot write %s: %w", path, failed.Err)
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
