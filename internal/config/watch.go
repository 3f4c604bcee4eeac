package config

import (
	"context"
	"maps"
	"os"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/spf13/pflag"
)

// fingerprints holds a hash of each file's content, by path.
type fingerprints map[string]uint64

// fingerprint is 0 for a file that cannot be read.
func fingerprint(data []byte, err error) uint64 {
	if err != nil {
		return 0
	}
	return xxhash.Sum64(data)
}

func (f fingerprints) reread() fingerprints {
	now := make(fingerprints, len(f))
	for path := range f {
		now[path] = fingerprint(ReadFile(path))
	}
	return now
}

// Watcher follows a configuration file and the files that it names. It polls
// their content, which, unlike file system events, holds through renames,
// symlink swaps and deletions.
type Watcher struct {
	Path  string
	Flags *pflag.FlagSet
	// Every is the time between two looks at the files.
	Every time.Duration

	loaded fingerprints
}

// Load reads the files as [Load] does. Their content is what Watch compares with.
func (w *Watcher) Load() (*File, error) {
	l := &loader{flags: w.Flags}
	f, err := l.load(w.Path)
	w.loaded = l.read
	return f, err
}

// Watch calls apply with the result of Load at each signal, and once the files
// have changed and then stood still between two looks, so that a write in
// progress is not read. It returns when ctx ends.
func (w *Watcher) Watch(ctx context.Context, signals <-chan os.Signal, apply func(*File, error)) {
	ticker := time.NewTicker(w.Every)
	defer ticker.Stop()
	var previous fingerprints
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			apply(w.Load())
		case <-ticker.C:
			previous = w.look(previous, apply)
			ticker.Reset(w.Every) // a stall must not bring two looks together
		}
	}
}

// look returns what it saw, for the next look.
func (w *Watcher) look(previous fingerprints, apply func(*File, error)) fingerprints {
	now := w.loaded.reread()
	if maps.Equal(now, w.loaded) || !maps.Equal(now, previous) {
		return now
	}
	before := w.loaded
	f, err := w.Load()
	for path, seen := range now {
		if read, ok := w.loaded[path]; ok && read != seen { // written again since the look
			w.loaded = before
			return nil
		}
	}
	apply(f, err)
	return now
}
