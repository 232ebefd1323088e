#!/bin/sh
# Says which of the ingredients in its one argument are missing. The pantry holds eggs, ham, milk and
# cheese. Salt, butter, oil and water are taken for granted.
printf '%s\n' "$1" | awk '
{
    text = tolower($0)
    gsub(/do we have|is there|are there|any |some |[?.!]/, "", text)
    count = split(text, wanted, /,| and /)
    for (i = 1; i <= count; i++) {
        item = wanted[i]
        gsub(/^ +| +$/, "", item)
        if (item != "" && item !~ /(^| )(eggs?|ham|milk|cheese|salt|butter|oil|water)( |$)/)
            missing = missing (missing == "" ? "" : ", ") item
    }
}
END { print missing == "" ? "Yes, we have it all." : "No, we are missing " missing "." }'
