"""Teams, matches, statistics, injuries and articles. Nothing outside this folder sees HTTP or CSV."""
