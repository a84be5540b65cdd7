package toolchain

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"porta/internal/egress"
	"porta/internal/route"
)

const packageJSON = `{"name":"@acme/pad","version":"1.2.0","scripts":{"postinstall":"node x"}}`

// publish describes a request whose tarball holds the files, given as name and content in turn, and then trailer.
func publish(t *testing.T, path, extra, trailer string, files ...string) (egress.Description, error) {
	t.Helper()
	var tarball bytes.Buffer
	zipped := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(zipped)
	for ; len(files) > 0; files = files[2:] {
		if err := archive.WriteHeader(&tar.Header{Name: "package/" + files[0], Size: int64(len(files[1]))}); err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(archive, files[1])
	}
	archive.Close()
	fmt.Fprint(zipped, trailer)
	zipped.Close()
	parsed, err := route.ParsePath(path)
	if err != nil {
		t.Fatal(err)
	}
	return describeNpm("https://m.example/", &egress.Request{Method: "PUT", Path: parsed, Body: fmt.Appendf(nil,
		`{%s"name":"@acme/pad","dist-tags":{"latest":"1.2.0"},"versions":{"1.2.0":%s},"_attachments":{"pad.tgz":{"data":%q}}}`,
		extra, packageJSON, base64.StdEncoding.EncodeToString(tarball.Bytes()))})
}

func TestPublicationIsShownWhole(t *testing.T) {
	d, err := publish(t, "/@acme%2fpad", `"access":"public","odd":"other",`, "",
		"package.json", packageJSON, "index.js", "pad()", "blob.node", "\x00\x01")
	if err != nil {
		t.Fatal(err)
	}
	shown := fmt.Sprint(d.Warnings, d.Fields)
	for _, want := range []string{"{name @acme/pad}", "{version 1.2.0}", "{file index.js pad()}", `"blob.node"  (not quoted`, "postinstall script", `"public"`, `"odd"`} {
		if !strings.Contains(shown, want) {
			t.Errorf("no %s in %s", want, shown)
		}
	}
	if strings.Contains(d.Sentence, "pad") {
		t.Errorf("the sentence holds the agent's words: %s", d.Sentence)
	}
}

func TestPublicationThatCannotBeShownIsRefused(t *testing.T) {
	for want, request := range map[string][]string{
		"disagree":          {"/other", "", "", "package.json", packageJSON},
		"disagree on":       {"/@acme%2fpad", "", "", "package.json", strings.Replace(packageJSON, "1.2.0", "9.0.0", 1)},
		"duplicate":         {"/@acme%2fpad", `"NAME":"other",`, "", "package.json", packageJSON},
		"after its last":    {"/@acme%2fpad", "", "unseen", "package.json", packageJSON},
		"read package.json": {"/@acme%2fpad", "", "", "index.js", ""},
	} {
		if _, err := publish(t, request[0], request[1], request[2], request[3:]...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
	}
}

func TestUnpublishingIsADeletion(t *testing.T) {
	if d, err := publish(t, "/@acme%2fpad/-rev/3", "", ""); err != nil || !d.Deletes {
		t.Errorf("got %+v, %v", d, err)
	}
}
