// Package sqlite is the embedded store: a folder that one process owns.
//
// Claims have a database of their own, so that first assignments and the
// flushes of predictions never wait for each other.
package sqlite

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/turnout-gateway/turnout/internal/store"
)

// Store implements store.Store and store.QuickClaimer.
type Store struct {
	*documents
	*claims

	dir string

	// Leases live in memory: no other process can hold one, and after a crash
	// the next one need not wait for them to run out.
	mu     sync.Mutex
	leases map[string]lease

	close func() error
}

type lease struct {
	holder string
	until  time.Time
}

// Open opens the store in dir, creating it if need be.
func Open(dir string) (*Store, error) {
	s, err := open(dir)
	if err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", dir, err)
	}
	return s, nil
}

func open(dir string) (*Store, error) {
	lock, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	docs, err := openDocuments(filepath.Join(dir, "turnout.db"), rand.Text())
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	claims, err := openClaims(filepath.Join(dir, "claims.db"))
	if err != nil {
		return nil, errors.Join(err, docs.db.close(), lock.Close())
	}
	return &Store{
		documents: docs, claims: claims, dir: dir, leases: map[string]lease{},
		close: sync.OnceValue(func() error { return errors.Join(claims.close(), docs.db.close(), lock.Close()) }),
	}, nil
}

// lockFolder takes a lock that the kernel drops when the process dies.
func lockFolder(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	f, err := createPrivate(filepath.Join(dir, "lock"))
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = errors.New("another gateway is using it: stop that one, choose another store.path, or set store.redis to run replicas")
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func createPrivate(path string) (*os.File, error) {
	return os.OpenFile(filepath.Clean(path), os.O_RDWR|os.O_CREATE, 0o600)
}

// Lease implements store.Store.
func (s *Store) Lease(ctx context.Context, name, holder string, ttl time.Duration) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, store.Unavailable(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if l := s.leases[name]; l.holder != holder && now.Before(l.until) {
		return false, nil
	}
	if ttl <= 0 {
		delete(s.leases, name)
		return false, nil
	}
	s.leases[name] = lease{holder, now.Add(ttl)}
	return true, nil
}

// Info implements store.Store. Free includes the room that deleted documents left.
func (s *Store) Info(ctx context.Context) (store.Info, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(s.dir, &disk); err != nil {
		return store.Info{}, store.Unavailable(err)
	}
	reusable, err := s.reusable(ctx)
	if err != nil {
		return store.Info{}, store.Unavailable(err)
	}
	info := store.Info{Epoch: s.epoch, Free: int64(float64(disk.Bavail)*float64(disk.Bsize)) + reusable}
	if disk.Bavail == 0 {
		info.Warnings = []string{"the disk of store.path is full: " + store.WhileFull}
	}
	return info, nil
}

// Close writes the claims that are only in memory and releases the folder.
func (s *Store) Close() error { return s.close() }
