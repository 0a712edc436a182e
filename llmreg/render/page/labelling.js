// The start of the page that holds only answers to label.

fill(byId("view"), labelView());
