"""A skin-lesion classifier and four datasets, offered to reliaudit through its plugin hooks."""
