package doctor

import "net/url"

func registryChecks() []check {
	return []check{
		eachSubject("subjects", subjectExists),
		eachSubject("compatibility", compatibility),
	}
}

func eachSubject(name string, judge func(Subject) []Finding) check {
	return check{name: name, judge: func(f Facts) (findings []Finding) {
		for _, subject := range f.Subjects {
			findings = append(findings, judge(subject)...)
		}
		for _, open := range f.Pipeline.OpenSubjects {
			findings = append(findings, notChecked("the subject %s depends on the event", open)...)
		}
		return findings
	}}
}

func subjectExists(subject Subject) []Finding {
	if subject.Exists {
		return nil
	}
	return found(Fail, do("Give the route a schema_file and run `outbox-router schemas register`, or correct its subject."),
		"the registry has no subject %s, so its events become dead letters", subject.Name)
}

func compatibility(subject Subject) []Finding {
	switch {
	case subject.CompatibilityErr != nil:
		return notChecked("cannot read the level of %s: %v", subject.Name, subject.CompatibilityErr)
	case subject.Compatibility == "":
		return notChecked("the registry gives no level for %s", subject.Name)
	case subject.Compatibility == "NONE":
		return found(Fail, do(`Send the registry PUT /config/%s with {"compatibility": "BACKWARD"}.`, url.PathEscape(subject.Name)),
			"subject %s has compatibility NONE, so a new schema can break every consumer", subject.Name)
	}
	return nil
}
