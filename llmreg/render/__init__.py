"""Terminal, Markdown, HTML, JUnit and GitHub output. Text from users and models stays text in all of them."""
