- name: returning-parent
  description: A former bookkeeper of 41, back after eight years at home with children. Polite, and apologises a lot.
- name: laid-off-welder
  description: A welder of 58 whose plant has closed. Writes short messages and distrusts jargon.
- name: new-graduate
  description: A history graduate of 22 with debts and no plan. Writes fast, in lower case.
