package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

// The guide's commands are run on the buyer, outside this checkout, against a repository that has
// nothing but the SDK in it.
func TestInstallFromGit(t *testing.T) {
	guide, err := os.ReadFile("../../docs/go.md")
	if err != nil {
		t.Fatal(err)
	}
	install := regexp.MustCompile("(?s)<!-- run: examples/go/install_test.go -->\n```sh\n(.*?)```").FindSubmatch(guide)
	if install == nil {
		t.Fatal("the guide has no commands to install with")
	}
	const prepare = `
		mkdir -p "$HOLDBACK/sdk" "$PROJECT"
		cp -R ../../sdk/go "$HOLDBACK/sdk"
		cp buyer/main.go go.sum "$PROJECT"
		cd "$HOLDBACK"
		git init --quiet
		git add sdk
		git -c user.name=test -c user.email=test@holdback.invalid commit --quiet --message SDK
		cd "$PROJECT"
		go mod init buyer
	`
	directory := t.TempDir()
	script := exec.Command("sh", "-ec", prepare+string(install[1])+"go build")
	script.Env = append(os.Environ(),
		"HOLDBACK="+filepath.Join(directory, "holdback"),
		"PROJECT="+filepath.Join(directory, "project"),
		"GIT_CONFIG_GLOBAL="+filepath.Join(directory, "gitconfig"),
	)
	if output, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
