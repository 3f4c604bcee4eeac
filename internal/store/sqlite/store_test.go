package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/internal/store"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openIn(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	testenv.Eventually(t, "the filter is built", func() bool { return s.filter.Load() != nil })
	return s
}

func TestFolderIsPrivateAndHasOneOwner(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "my data?#%é", "store")
	first := openIn(t, dir)
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "another gateway is using it") {
		t.Errorf("a second Open gave %v", err)
	}
	files, err := os.ReadDir(dir)
	must(t, err)
	for _, name := range append([]string{"."}, names(files)...) {
		stat, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if stat.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, stat.Mode())
		}
	}
	must(t, first.Close())
	if second := openIn(t, dir); second.epoch != first.epoch {
		t.Error("the epoch changed over a restart")
	}
}

func names(files []os.DirEntry) (all []string) {
	for _, f := range files {
		all = append(all, f.Name())
	}
	return all
}

func TestRefusesNewerAndForeignFiles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := openIn(t, dir)
	must(t, s.db.writer.exec(t.Context(), fmt.Sprint("PRAGMA user_version = ", store.Format+1)))
	must(t, s.Close())
	if _, err := Open(dir); !errors.Is(err, store.ErrNewerFormat) {
		t.Errorf("a newer store gave %v", err)
	}
	must(t, os.WriteFile(filepath.Join(dir, "turnout.db"), []byte(strings.Repeat("some notes\n", 99)), 0o600))
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "turnout.db: file is not a database") {
		t.Errorf("a text file gave %v", err)
	}
}

// limitPages makes SQLite fail as it does on a full disk.
func limitPages(t *testing.T, d *database, pages int) {
	must(t, d.transact(t.Context(), func(ctx context.Context, w *connections) error {
		return w.exec(ctx, fmt.Sprint("PRAGMA max_page_count = ", pages))
	}))
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	s, ctx := openIn(t, t.TempDir()), t.Context()
	limitPages(t, s.db, 1)
	b := store.Batch{Writer: "w", Seq: 1, Writes: []store.Write{
		{Table: "t", Key: "small"}, {Table: "t", Key: "large", Value: make([]byte, 1<<16)},
	}}
	if err := s.Commit(ctx, b); !errors.Is(err, store.ErrUnavailable) {
		t.Fatalf("Commit gave %v", err)
	}
	for _, want := range []int{0, 2} {
		items, err := s.Scan(ctx, store.Range{Table: "t"})
		if err != nil || len(items) != want {
			t.Fatalf("%d items, want %d: %v", len(items), want, err)
		}
		limitPages(t, s.db, 1000)
		must(t, s.Commit(ctx, b))
	}

	wantClaims(t, s, numbered(0, 1, "a"), "a", true)
	limitPages(t, s.file, 1)
	if _, err := s.Claim(ctx, numbered(1, 1000, "a")); !errors.Is(err, store.ErrUnavailable) {
		t.Fatalf("Claim gave %v", err)
	}
	wantClaims(t, s, numbered(0, 1, "b"), "a", false)
	wantClaims(t, s, numbered(1000, 1001, "b"), "", false)
	limitPages(t, s.file, 1000)
	testenv.Eventually(t, "claims are taken again", func() bool {
		standing, err := s.Claim(ctx, numbered(1000, 1001, "b"))
		return err == nil && standing[0].Won
	})
}
