package sqlstore_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/sqlstore"
)

// modes writes to a store, and gives the modes of the files in its directory.
func modes(t *testing.T, path string) map[string]os.FileMode {
	store, err := sqlstore.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	if _, err := store.DB().Exec("CREATE TABLE secrets (text TEXT)"); err != nil {
		t.Fatal(err)
	}
	found := map[string]os.FileMode{}
	files, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "*"))
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			found[filepath.Base(file)] = info.Mode().Perm()
		}
	}
	return found
}

func TestANewStoreIsPrivate(t *testing.T) {
	plain, linked := filepath.Join(t.TempDir(), "holds.db"), filepath.Join(t.TempDir(), "link.db")
	if err := os.Symlink("holds.db", linked); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{plain, linked} {
		found := modes(t, path)
		for _, name := range []string{"holds.db", "holds.db-wal", "holds.db-shm"} {
			if found[name] != 0o600 {
				t.Errorf("%s has the mode %v", name, found[name])
			}
		}
	}
}

func TestAStoreThatExistsKeepsItsMode(t *testing.T) {
	path := filepath.Join(t.TempDir(), "holds.db")
	if err := errors.Join(os.WriteFile(path, nil, 0), os.Chmod(path, 0o660)); err != nil {
		t.Fatal(err)
	}
	if mode := modes(t, path)["holds.db"]; mode != 0o660 {
		t.Errorf("the mode is %v", mode)
	}
}

func TestWhatWouldKeepNoHoldIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, location := range []string{
		"", ":memory:", " :memory:\n", "file::memory:?cache=shared", "file:holds?mode=memory", "sqlite://holds.db",
	} {
		if _, err := sqlstore.Open(t.Context(), location); !errors.Is(err, core.ErrInvalidInput) {
			t.Errorf("%q gave %v", location, err)
		}
	}
	if files, _ := os.ReadDir("."); len(files) > 0 {
		t.Errorf("%v were created", files)
	}
}
