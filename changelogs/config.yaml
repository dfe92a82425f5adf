---
# Entries go straight into changelog.yaml, from which `make generated` writes CHANGELOG.md.
title: gpufleet.kueue
changes_file: changelog.yaml
changes_format: combined
changelog_nice_yaml: true
changelog_sort: version
keep_fragments: false
notesdir: fragments
prelude_section_name: release_summary
prelude_section_title: Release summary
sections:
  - [major_changes, Major changes]
  - [minor_changes, Minor changes]
  - [breaking_changes, Breaking changes]
  - [deprecated_features, Deprecated features]
  - [removed_features, Removed features]
  - [security_fixes, Security fixes]
  - [bugfixes, Bugfixes]
  - [known_issues, Known issues]
