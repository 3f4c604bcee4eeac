package e2e

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/turnout-gateway/turnout/e2e/harness"
	"github.com/turnout-gateway/turnout/internal/testenv"
)

// runDocumented runs, in dir, the shell block of docs/operations.md that holds
// mark. The replacements are old and new texts in turn.
func runDocumented(t *testing.T, dir, mark string, replacements ...string) {
	t.Helper()
	page, err := os.ReadFile("../docs/operations.md")
	harness.Must(t, err)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if strings.Contains(block[1], mark) {
			shell := exec.CommandContext(t.Context(), "sh", "-ec", strings.NewReplacer(replacements...).Replace(block[1]))
			shell.Dir = dir
			if output, err := shell.CombinedOutput(); err != nil {
				t.Fatalf("%s%v: %s", block[1], err, output)
			}
			return
		}
	}
	t.Fatalf("the docs have no commands with %q", mark)
}

// backUpFolder returns the folder of the backup.
func backUpFolder(t *testing.T, g *harness.Gateway) string {
	t.Helper()
	testenv.Program(t, "sqlite3")
	runDocumented(t, g.Dir, "VACUUM INTO")
	return filepath.Join(g.Dir, "backup")
}

// backUpRedis writes dump.rdb in dir.
func backUpRedis(t *testing.T, redis *testenv.Redis, dir string) {
	t.Helper()
	testenv.Program(t, "redis-cli")
	runDocumented(t, dir, "--rdb", "redis://127.0.0.1:6379", redis.URL)
}

// backUpBusyShop fills a shop and backs it up while it takes requests and
// feedback on another split. Then it changes the shop, which a restore must undo.
func backUpBusyShop(t *testing.T, g *harness.Gateway, backUp func()) shopState {
	t.Helper()
	state := fillShop(t, g)
	load := harness.StartLoad(t, harness.Traffic{
		Gateways: []*harness.Gateway{g}, Path: "/busy", Body: "{}", After: func(e harness.Exchange) { reward(g, e.PredictionID()) },
	})
	load.WaitFor(20)
	backUp()
	load.Stop().WantNoFailure(t)
	awaitOK(t, func() harness.Response { return g.Admin("PATCH", shopPath+"/variants/new", `{"weight": 0}`) })
	visit(g, "newcomer").Want(t, 200)
	return state
}

func busyShopConfig(t *testing.T, redisURL string) string {
	return strings.Replace(shopConfig(t, redisURL), "splits:\n",
		"splits:\n  - {name: busy, match: {path_prefix: /busy}, sticky: true, variants: [{name: a, backend: model}, {name: b, backend: model}]}\n", 1)
}

func TestBackupAndRestoreOfTheEmbeddedStore(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, busyShopConfig(t, ""))
	state := backUpBusyShop(t, g, func() { backUpFolder(t, g) })
	g.Kill() // which leaves -wal files behind
	runDocumented(t, g.Dir, "mv data")
	g.Start()
	state.wantIn(t, g)
	if folder, err := os.Stat(filepath.Join(g.Dir, "data")); err != nil || folder.Mode().Perm() != 0o700 {
		t.Errorf("the restored folder is not private: %v, %v", folder, err)
	}
}

func TestBackupAndRestoreOfRedis(t *testing.T) {
	t.Parallel()
	redis, fresh := startDurableRedis(t), testenv.StartRedis(t)
	config := busyShopConfig(t, redis.URL)
	g := harness.Start(t, config)
	state := backUpBusyShop(t, g, func() { backUpRedis(t, redis, fresh.Dir) })
	g.Kill()

	fresh.Restart()
	runDocumented(t, fresh.Dir, "CONFIG SET", "redis://127.0.0.1:6379", fresh.URL)
	fresh.Restart() // from the append-only file now
	g.WriteConfig(strings.Replace(config, redis.URL, fresh.URL, 1))
	g.Start()
	state.wantIn(t, g)
}

func portOf(t *testing.T, redis *testenv.Redis) int {
	t.Helper()
	address, err := netip.ParseAddrPort(redis.Addr)
	harness.Must(t, err)
	return int(address.Port())
}

func TestBackupAndRestoreUnderSentinel(t *testing.T) {
	t.Parallel()
	master := testenv.StartRedis(t)
	standby := testenv.StartRedis(t, "appendonly yes", fmt.Sprint("replicaof 127.0.0.1 ", portOf(t, master)))
	catchUp := func() {
		testenv.Eventually(t, "the standby catches up", func() bool {
			return strings.Contains(standby.Do("INFO", "replication"), "master_link_status:up") && offset(standby) == offset(master)
		})
	}
	sentinel := testenv.StartWatcher(t, portOf(t, master), time.Hour)
	config := busyShopConfig(t, "redis+sentinel://"+sentinel.Addr+"/turnout")
	g := harness.Start(t, config)
	state := backUpBusyShop(t, g, func() { backUpRedis(t, master, g.Dir) })
	g.Kill()
	catchUp() // so that it keeps on disk what the restore must undo

	sentinel.Kill()
	standby.Kill()
	master.Kill()
	harness.Must(t, os.Rename(filepath.Join(g.Dir, "dump.rdb"), filepath.Join(master.Dir, "dump.rdb")))
	master.Restart()
	runDocumented(t, master.Dir, "CONFIG SET", "redis://127.0.0.1:6379", master.URL)
	standby.Restart()
	catchUp()
	sentinel.Restart()

	// The standby has the backup only if the master has, and a failover must not bring back what was undone.
	testenv.Eventually(t, "a failover begins", func() bool {
		_, err := sentinel.Try("SENTINEL", "FAILOVER", "turnout")
		return err == nil
	})
	testenv.Eventually(t, "the standby takes over", func() bool {
		return strings.Contains(sentinel.Do("SENTINEL", "MASTER", "turnout"), fmt.Sprintf(" port %d ", portOf(t, standby)))
	})
	g.Start()
	state.wantIn(t, g)
}
