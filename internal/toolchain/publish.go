package toolchain

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"porta/internal/egress"
)

// publication is the body of `npm publish`.
type publication struct {
	Name        string                    `json:"name"`
	Tags        map[string]string         `json:"dist-tags"`
	Versions    map[string]jsontext.Value `json:"versions"`
	Attachments map[string]attachment     `json:"_attachments"`
}

type attachment struct {
	Type   string `json:"content_type"`
	Data   []byte `json:"data"`
	Length int    `json:"length"`
}

// manifest is the part of a package.json that decides what is installed, and what runs then.
type manifest struct {
	Name    string            `json:"name"`
	Version string            `json:"version"`
	Scripts map[string]string `json:"scripts"`
}

// describeNpm words a write to an npm registry. What is not a publication, such
// as a new tag, is shown as the plain request that it is.
func describeNpm(registry string, r *egress.Request) (egress.Description, error) {
	segments := r.Path.Segments()
	if slices.Contains(segments, "-rev") { // `npm unpublish` sends the package's record less a version.
		return egress.Description{Deletes: true}, nil
	}
	var record map[string]jsontext.Value
	if r.Method != http.MethodPut || json.Unmarshal(r.Body, &record) != nil || record["_attachments"] == nil {
		return egress.Description{}, nil //nolint:nilerr // The plain description shows any body.
	}

	// A key that differs from another only in case is refused as a duplicate. The
	// attachments are left out of the record, so they may hold nothing unknown.
	var p publication
	if err := errors.Join(json.Unmarshal(r.Body, &p, json.MatchCaseInsensitiveNames(true)),
		json.Unmarshal(record["_attachments"], &p.Attachments, json.RejectUnknownMembers(true))); err != nil {
		return egress.Description{}, fmt.Errorf("this is not what `npm publish` sends: %w", err)
	}
	if len(p.Versions) != 1 || len(p.Attachments) != 1 {
		return egress.Description{}, errors.New("publish one version, with one tarball, at a time")
	}
	version, filename := onlyKey(p.Versions), onlyKey(p.Attachments)
	content, err := unpack(p.Attachments[filename].Data)
	if err != nil {
		return egress.Description{}, fmt.Errorf("cannot show what the tarball holds: %w", err)
	}
	var announced, packed manifest
	if err := errors.Join(json.Unmarshal(p.Versions[version], &announced), json.Unmarshal(content.manifest, &packed)); err != nil {
		return egress.Description{}, fmt.Errorf("cannot read package.json: %w", err)
	}
	if !strings.HasSuffix("/"+strings.Join(segments, "/"), "/"+p.Name) ||
		announced.Name != p.Name || packed.Name != p.Name || announced.Version != version || packed.Version != version {
		return egress.Description{}, errors.New("the URL, the request and the tarball disagree on the name or the version")
	}

	d := egress.Description{
		Sentence: fmt.Sprintf("Publish a version of an npm package to %s.", registry),
		Warnings: content.warnings,
		Fields:   []egress.Field{{Name: "name", Value: p.Name}, {Name: "version", Value: version}},
	}
	for _, script := range []string{"preinstall", "install", "postinstall"} {
		if announced.Scripts[script] != "" || packed.Scripts[script] != "" {
			d.Warnings = append(d.Warnings, fmt.Sprintf("Its %s script runs on the machine of everyone who installs it.", script))
		}
	}
	for _, tag := range slices.Sorted(maps.Keys(p.Tags)) {
		d.Fields = append(d.Fields, egress.Field{Name: "tag", Value: tag + " = " + p.Tags[tag]})
	}
	delete(record, "_attachments")
	rest, err := json.Marshal(record, json.Deterministic(true), jsontext.WithIndent("  "))
	d.Fields = slices.Concat(d.Fields, []egress.Field{
		{Name: "tarball", Value: fmt.Sprintf("%s (%s), %s", filename, p.Attachments[filename].Type, content.summary)},
		{Name: "contents", Value: content.listing},
		{Name: "record", Value: string(rest)},
	}, content.texts)
	return d, err
}

func onlyKey[T any](m map[string]T) string { return slices.Collect(maps.Keys(m))[0] }
