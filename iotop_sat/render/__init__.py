"""Turn snapshots into lines of text. Text carries a role such as "warning", and only the screen picks colours."""
