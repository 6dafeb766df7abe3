package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	repo    = os.DirFS("../..")
	goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.+)`)
	// nonAnchor matches what GitHub omits from a heading's anchor.
	nonAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// readFiles returns the repository's files with that extension, by path.
func readFiles(t *testing.T, ext string) map[string]string {
	t.Helper()
	files := make(map[string]string)
	err := fs.WalkDir(repo, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ext {
			return err
		}
		text, err := fs.ReadFile(repo, name)
		files[name] = string(text)
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d %s files: %v", len(files), ext, err)
	}
	return files
}

func collapseWhitespace(code string) string { return strings.Join(strings.Fields(code), " ") }

func TestDocSamplesInGoFiles(t *testing.T) {
	var compiled strings.Builder
	for _, source := range readFiles(t, ".go") {
		compiled.WriteString(collapseWhitespace(source) + "\n")
	}
	samples := 0
	for page, text := range readFiles(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(text, -1) {
			samples++
			if !strings.Contains(compiled.String(), collapseWhitespace(block[1])) {
				t.Errorf("%s has a sample that is in no Go file:\n%s", page, block[1])
			}
		}
	}
	if samples == 0 {
		t.Error("found no samples")
	}
}

func hasAnchor(text, anchor string) bool {
	return slices.ContainsFunc(heading.FindAllStringSubmatch(text, -1), func(match []string) bool {
		title := nonAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		return strings.ReplaceAll(title, " ", "-") == anchor
	})
}

func TestDocLinkTargets(t *testing.T) {
	pages := readFiles(t, ".md")
	for page, text := range pages {
		for _, match := range link.FindAllStringSubmatch(goBlock.ReplaceAllString(text, ""), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = path.Join(path.Dir(page), match[1])
			}
			if _, err := fs.Stat(repo, target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !hasAnchor(pages[target], anchor) {
				t.Errorf("%s: %s has no heading for #%s", page, target, anchor)
			}
		}
	}
}
