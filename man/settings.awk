# Takes src/base/settings.def, and then a man page, where it puts the settings in place of a line
# that says @settings@.
/^SETTING\(/ {
  split($0, quoted, "\"")
  name = substr($0, 9, index($0, ",") - 9)
  meaning = quoted[4]
  gsub(/\. /, ".\n", meaning)
  items = items ".It Ev CONVOY_" name "\n" meaning "\n"
  if (quoted[2] != "") items = items "The default is\n.Ql " quoted[2] " .\n"
  if (quoted[3] ~ /1/) items = items "It must be the same on all ranks.\n"
}
FNR == NR { next }
$0 == "@settings@" { printf "%s", items; next }
{ print }
