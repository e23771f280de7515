"""Charts as plain descriptions, and two ways to draw one: as SVG for the report, and with matplotlib."""
