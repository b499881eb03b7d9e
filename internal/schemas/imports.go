package schemas

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// A loader reads schema files and finds what they import, each file once.
type loader struct {
	files   map[string]*file // by absolute path
	linked  map[*file]bool
	linking []*file
}

func newLoader() *loader { return &loader{files: map[string]*file{}, linked: map[*file]bool{}} }

func (l *loader) load(path string) (*file, error) {
	f, err := l.read(path)
	if err != nil {
		return nil, err
	}
	return f, l.link(f)
}

func (l *loader) read(path string) (*file, error) {
	absolute, err := filepath.Abs(path)
	if err == nil && l.files[absolute] == nil {
		l.files[absolute], err = readFile(path)
	}
	return l.files[absolute], err
}

func (l *loader) link(f *file) (err error) {
	if slices.Contains(l.linking, f) {
		return fmt.Errorf("%s imports itself by way of %s, which a registry cannot hold; put the types in one file", f.path, l.linking[len(l.linking)-1].path)
	}
	if l.linked[f] {
		return nil
	}
	l.linking = append(l.linking, f)
	defer func() { l.linking = l.linking[:len(l.linking)-1] }()
	for i := range f.imports {
		wanted := &f.imports[i]
		if wanted.file, err = l.find(f, wanted.name); err == nil && wanted.file != nil {
			err = l.link(wanted.file)
		}
		if err != nil {
			return err
		}
	}
	l.linked[f] = true
	return nil
}

// find gives the file that an import means, or nil if there is none.
func (l *loader) find(importer *file, name string) (*file, error) {
	folder := filepath.Dir(importer.path)
	switch address, err := url.Parse(name); {
	case importer.kind == sr.TypeProtobuf:
		for _, root := range upFrom(folder) {
			if path := filepath.Join(root, name); isFile(path) {
				return l.read(path)
			}
		}
		return nil, nil
	case importer.kind == sr.TypeJSON && err == nil && !address.IsAbs():
		if path := filepath.Join(folder, address.Path); isFile(path) {
			return l.read(path)
		}
	}
	return l.findByName(importer, name)
}

// findByName looks for the file that calls itself so: in the importer's folder, then in those
// inside it, then likewise one folder up.
func (l *loader) findByName(importer *file, name string) (*file, error) {
	folders := upFrom(filepath.Dir(importer.path))
	for _, folder := range folders[:min(2, len(folders))] {
		for _, places := range [][]string{{folder}, entriesOf(folder)} {
			var found []*file
			for _, path := range entriesOf(places...) {
				if kind, err := TypeOf(path); err != nil || kind != importer.kind || !isFile(path) {
					continue
				}
				// A neighbour that is no schema is none of our business, unless it is named for this one.
				switch f, err := l.read(path); {
				case err == nil && f.name == name:
					found = append(found, f)
				case err != nil && isNamedFor(path, name):
					return nil, err
				}
			}
			if len(found) > 1 {
				return nil, fmt.Errorf("%s uses %s, which both %s and %s define; keep one", importer.path, name, found[0].path, found[1].path)
			}
			if len(found) == 1 {
				return found[0], nil
			}
		}
	}
	return nil, nil
}

func isNamedFor(path, name string) bool {
	base := strings.ToLower(filepath.Base(path))
	name = strings.ToLower(name)
	return strings.HasSuffix(name, "/"+base) || strings.HasSuffix("."+name, "."+strings.TrimSuffix(base, filepath.Ext(base)))
}

// upFrom lists a folder and those above it, as far as the project's top.
func upFrom(folder string) []string {
	folders := []string{folder}
	for !exists(filepath.Join(folder, ".git")) && !exists(filepath.Join(folder, "outbox-router.yaml")) {
		absolute, err := filepath.Abs(folder)
		if err != nil || absolute == filepath.Dir(absolute) {
			break
		}
		folder = filepath.Join(folder, "..")
		folders = append(folders, folder)
	}
	return folders
}

// entriesOf passes over what is hidden, and over what cannot be listed.
func entriesOf(folders ...string) (paths []string) {
	for _, folder := range folders {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), ".") {
				paths = append(paths, filepath.Join(folder, entry.Name()))
			}
		}
	}
	return paths
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
