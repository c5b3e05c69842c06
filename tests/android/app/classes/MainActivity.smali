.class public Lcom/example/shop/MainActivity;
.super Landroid/app/Activity;
.source "SourceFile"

.method public static native crash()V
.end method

.method public onCreate(Landroid/os/Bundle;)V
    .registers 3
    .param p1, "state"
    .prologue
    .line 1
    invoke-super {p0, p1}, Landroid/app/Activity;->onCreate(Landroid/os/Bundle;)V
    .line 2
    const/4 v0, 3
    .local v0, "count":I
    invoke-static {v0}, La/a;->a(I)I
    .end local v0
    .line 3
    return-void
.end method
