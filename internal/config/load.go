package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"

	"github.com/spf13/pflag"

	"github.com/turnout-gateway/turnout/internal/split"
)

// Load reads and checks the file at path. GATEWAY_* variables outrank it, and
// the flags of [AddFlags] outrank those; flags may be nil. When the file is
// readable but wrong, the error is [Mistakes].
func Load(path string, flags *pflag.FlagSet) (*File, error) {
	return (&loader{flags: flags}).load(path)
}

// LoadOffline is Load for a comparison, which serves no traffic: splits may mix
// protocols and hide one another, and the ports need no protection.
func LoadOffline(path string) (*File, error) {
	return (&loader{offline: true}).load(path)
}

// Parse is Load for a file's content. Messages call it name, and relative paths start at dir.
func Parse(name, dir string, data []byte, flags *pflag.FlagSet) (*File, error) {
	return (&loader{flags: flags}).build(name, dir, data)
}

// ParseSplit reads one split from YAML or JSON. What it refers to is left to [CheckSplit].
func ParseSplit(name string, data []byte) (*split.Spec, error) {
	d := newDecoder(name)
	var spec split.Spec
	if root := d.parse(data); root != nil {
		d.decode(root, reflect.ValueOf(&spec).Elem(), nil, nil)
		d.normalize(&spec, nil)
	}
	return &spec, d.err()
}

// loader makes one File.
type loader struct {
	*decoder
	flags   *pflag.FlagSet
	offline bool
	dir     string
	// read holds the fingerprint of every file that was asked for, found or not.
	read fingerprints
}

func (l *loader) load(path string) (*File, error) {
	data, err := l.readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w (name another file with -c, or write one with \"gateway init\")", err)
	}
	if err != nil {
		return nil, err
	}
	return l.build(path, filepath.Dir(path), data)
}

func (l *loader) readFile(path string) ([]byte, error) {
	data, err := ReadFile(path)
	if l.read == nil {
		l.read = fingerprints{}
	}
	l.read[path] = fingerprint(data, err)
	return data, err
}

func (l *loader) build(name, dir string, data []byte) (*File, error) {
	var err error
	if l.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	l.decoder = newDecoder(name)
	root := l.parse(data)
	if root == nil {
		return nil, l.err()
	}
	f := defaults()
	l.decode(root, reflect.ValueOf(f).Elem(), nil, nil)
	l.resolvePaths(f)
	l.override(f)
	l.complete(f)
	l.addProblems(l.check(f))
	if err := l.err(); err != nil {
		return nil, err
	}
	return f, nil
}
