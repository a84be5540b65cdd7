package forge

import (
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
)

// GitHub's graph leads from any repository, through its owner or any author,
// to everything that the token can read. So a query passes only if each step
// it takes is on the map below; any other waits at the door.

// A zone is a part of the graph.
type zone int

const (
	offMap  zone = iota
	root         // of a query
	inside       // this repository, all of it
	surface      // what it refers to, such as people and its parent: names only
	checks       // an object given by id, which could be anywhere: its checks only
	schema       // the graph's own description
)

func oneOf(name, names string) bool {
	for candidate := range strings.FieldsSeq(names) {
		if candidate == name {
			return true
		}
	}
	return false
}

// leadsTo returns the zone behind a field that has fields of its own.
func (z zone) leadsTo(field string) zone {
	switch {
	case z == schema, z != root && oneOf(field, "nodes edges node pageInfo"):
		return z
	case z == inside && oneOf(field, `
		pullRequest pullRequests issue issues issueOrPullRequest issueTemplates pullRequestTemplates discussion discussions
		comments replies reviews latestReviews reviewThreads reviewRequests reactionGroups reactions autoMergeRequest
		labels label milestone milestones release releases latestRelease releaseAssets
		ref refs defaultBranchRef baseRef branchProtectionRule target object entries tree history
		commits commit mergeCommit potentialMergeCommit files status statusCheckRollup contexts
		checkRunCountsByState statusContextCountsByState checkSuite workflowRun workflow
		languages primaryLanguage licenseInfo repositoryTopics topic`):
		return inside
	case z == inside && oneOf(field, `
		owner author authors editor user users mergedBy enabledBy assignees assignableUsers mentionableUsers requestedReviewer
		stargazers watchers parent templateRepository repository headRepository headRepositoryOwner closingIssuesReferences
		projectCards projectItems projects`),
		z == surface && oneOf(field, "owner user organization repository defaultBranchRef project column fieldValueByName"):
		return surface
	case z == checks && oneOf(field, "commits commit statusCheckRollup contexts checkSuite workflowRun workflow"):
		return checks
	}
	return offMap
}

// shows reports whether a field that has no fields of its own may be read.
func (z zone) shows(field string) bool {
	if field == "__typename" || oneOf(field, "totalCount hasNextPage endCursor") {
		return true
	}
	switch z {
	case inside, schema:
		return field != "tempCloneToken"
	case surface:
		return oneOf(field, `
			id databaseId login name nameWithOwner slug url sshUrl number title state description optionId isPrivate isFork isArchived
			hasIssuesEnabled hasWikiEnabled viewerPermission mergeCommitAllowed rebaseMergeAllowed squashMergeAllowed
			limit cost remaining used resetAt`)
	case checks:
		return oneOf(field, "name context state status conclusion description event isRequired createdAt startedAt completedAt targetUrl detailsUrl")
	default:
		return false
	}
}

// entry returns the zone behind a field at the root of a query.
func (g github) entry(op *operation, field *ast.Field) zone {
	switch field.Name {
	case "repository":
		if g.has(op.text(field, "owner") + "/" + op.text(field, "name")) {
			return inside
		}
	case "search":
		// Other kinds of search may ignore repo:.
		if g.confines(op.text(field, "query")) && op.text(field, "type") == "ISSUE" {
			return inside
		}
	case "viewer", "user", "rateLimit":
		return surface
	case "node":
		return checks
	case "__type", "__schema":
		return schema
	}
	return offMap
}

func (g github) has(path string) bool {
	return slices.ContainsFunc(g.projects, func(p project) bool { return strings.EqualFold(p.path, path) })
}

// confines reports whether a search is limited to these repositories beyond doubt.
func (g github) confines(search string) bool {
	limited := false
	for term := range strings.FieldsSeq(strings.ToLower(search)) {
		qualifier, value, _ := strings.Cut(term, ":")
		if strings.ContainsAny(term, `"'()`) || oneOf(qualifier, "or not org user owner enterprise") || qualifier == "repo" && !g.has(value) {
			return false
		}
		limited = limited || qualifier == "repo"
	}
	return limited && !strings.ContainsFunc(search, func(r rune) bool { return r < ' ' || r > '~' })
}

// staysInside reports whether a query reads nothing off the map.
func (g github) staysInside(op *operation) bool {
	type visit struct {
		fragment string
		zone     zone
	}
	visited := map[visit]bool{}
	var within func(ast.SelectionSet, zone) bool
	within = func(selections ast.SelectionSet, z zone) bool {
		return z != offMap && !slices.ContainsFunc(selections, func(selection ast.Selection) (leaves bool) {
			switch s := selection.(type) {
			case *ast.InlineFragment:
				return !within(s.SelectionSet, z)
			case *ast.FragmentSpread:
				seen, fragment := visited[visit{s.Name, z}], op.fragments[s.Name]
				visited[visit{s.Name, z}] = true
				return fragment == nil || !seen && !within(fragment.SelectionSet, z)
			case *ast.Field:
				if len(s.SelectionSet) == 0 {
					return !z.shows(s.Name)
				}
				if z == root {
					return !within(s.SelectionSet, g.entry(op, s))
				}
				return !within(s.SelectionSet, z.leadsTo(s.Name))
			}
			return true
		})
	}
	return within(op.SelectionSet, root)
}
