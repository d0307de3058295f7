#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Usage: fields.sh types.o
#
# Prints fields.inc: assembler text with a line "field struct TYPE OFFSET NAME" for each field of
# the types in types.c. It opens a structure that has no name, and the next two levels of others.
set -eu

LC_ALL=C readelf --debug-dump=info "$1" | awk '
	/Abbrev Number: [1-9]/ {
		split($1, place, /[<>]+/)
		id = "<0x" place[3] ">"
		tag[id] = $NF
		owner[place[2]] = id
		if ($NF == "(DW_TAG_member)") {
			parent = owner[place[2] - 1]
			member[parent, ++members[parent]] = id
		}
	}
	/DW_AT_name/ { name[id] = $NF; if ($NF == "kbench_types" && tag[id] ~ /struct/) root = id }
	/DW_AT_type/ { type[id] = $NF }
	/DW_AT_byte_size/ { size[id] = $NF + 0 }
	/DW_AT_data_member_location/ { offset[id] = $NF + 0 }
	/DW_AT_data_bit_offset/ { offset[id] = int($NF / 8) }

	function walk(title, structure, start, prefix, depth,    n, field, at, end) {
		for (n = 1; n <= members[structure]; n++) {
			field = member[structure, n]
			at = start + offset[field]
			end = n < members[structure] ? offset[member[structure, n + 1]] : size[structure]
			# Leave out a field that takes no room.
			if (tag[structure] ~ /struct/ && end == offset[field])
				continue
			if (!(field in name))
				walk(title, type[field], at, prefix, depth)
			else if (members[type[field]] && depth < 2)
				walk(title, type[field], at, prefix name[field] ".", depth + 1)
			else
				printf "\".ascii \\\"field struct %s %d %s\\\\n\\\"\\n\"\n", title, at,
					prefix name[field]
		}
	}

	END {
		for (n = 1; n <= members[root]; n++)
			walk(name[member[root, n]], type[member[root, n]], 0, "", 0)
	}'
